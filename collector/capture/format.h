/* The encoding that the writer and the reader share. Private to this folder. */
#pragma once

#include <stddef.h>

#include "collector/capture/records.h"

#define FORMAT_MAGIC "\x89PROF\r\n\x1a"
#define FORMAT_VERSION 1
/* The most that one chunk may unpack to. */
#define FORMAT_CHUNK_MAX (1u << 30)
/* A chunk that packs better than this is padded, so a reader's memory follows the file's size. */
#define FORMAT_RATIO_MAX 16

/* Both headers are little-endian. */
struct format_header {
	char magic[8];
	uint32_t version;
	uint32_t version_check; /* ~version, which tells damage from a newer format */
};
_Static_assert(sizeof(struct format_header) == 16, "the file layout is fixed");

struct format_chunk {
	uint32_t packed_size, raw_size;
	uint32_t packed_check;
	uint32_t header_check; /* tells damage from a cut */
};
_Static_assert(sizeof(struct format_chunk) == 16, "the file layout is fixed");

/* The header for a chunk at `offset` in the file. The offset shows up a missing chunk. */
struct format_chunk format_chunk_header(const void *packed, uint32_t packed_size, uint32_t raw_size,
					uint64_t offset);
bool format_header_is_sound(const struct format_chunk *header, uint64_t offset);
bool format_contents_are_sound(const struct format_chunk *header, const void *packed);

enum format_type {
	FORMAT_END,
	FORMAT_U32,
	FORMAT_U64,
	FORMAT_TIME, /* 64 bits too: an instant of the run, which a merge moves */
	FORMAT_STRING,
	FORMAT_COMMAND,
	FORMAT_INDEX,	/* of an entry in the table `target`, or 0 */
	FORMAT_OWNER,	/* the same, and never 0 */
	FORMAT_EARLIER, /* of an earlier entry in the same table, or 0 */
};

/* What a reader keeps of a text that many entries may share: see proportion.h. */
enum format_bound { FORMAT_WHOLE, FORMAT_AS_NAME, FORMAT_AS_PATH };

struct format_field {
	enum format_type type;
	uint16_t offset;
	enum capture_kind target;
	enum format_bound bound;
};

struct format_table {
	size_t entry_size;
	const struct format_field *fields; /* in file order, up to FORMAT_END; NULL for batches */
};

extern const struct format_table format_tables[CAPTURE_KINDS];

/* A table's fields. For a batch, those of its struct that may change on the way to another file. */
const struct format_field *format_fields_of(enum capture_kind kind);

static inline bool format_has_indexes(enum capture_kind kind)
{
	return format_tables[kind].fields || kind == CAPTURE_NODE || kind == CAPTURE_ACCOUNT;
}

enum { SLICE_COUNTED_AT_PEAK = 1, SLICE_COUNTED_AT_END = 2 };
