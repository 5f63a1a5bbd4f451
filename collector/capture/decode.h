/* Turns unpacked chunks into a capture's tables. Private to this folder. */
#pragma once

#include <stdio.h>

#include "collector/capture/reader.h"

#define KIND_BIT(kind) (UINT64_C(1) << CAPTURE_##kind)

struct capture_storage {
	GArray *tables[CAPTURE_KINDS];
	GPtrArray *blocks; /* what the tables' pointers lead into, each for g_free() */
	/* For a follower: a set of GBytes that holds the tables' text instead, and a bit for each
	 * kind of record that is passed over. */
	GHashTable *texts;
	uint64_t skipped_kinds;
	GArray *slice_ends_ns; /* uint64_t by pool: that of its latest slice */
};

enum chunk_result { CHUNK_READ, CHUNK_NONE, CHUNK_CUT, CHUNK_DAMAGED };

bool reader_read_header(FILE *file, GError **error);
/* Decodes the chunk that lies at `capture->file_size`, and moves that on. */
enum chunk_result reader_read_chunk(FILE *file, struct capture *capture);

struct capture_storage *storage_new(void);
void storage_free(struct capture_storage *storage);

/* Takes over `chunk`. Returns false if a record in it is malformed. */
bool storage_decode(struct capture_storage *storage, uint8_t *chunk, size_t size);

/* Names the frames that have no place yet, and points `capture` at the tables. */
void storage_publish(struct capture_storage *storage, struct capture *capture);

/* Before the first chunk. Lets the next drop the samples, stretches, slices and items so far. */
void storage_keep_texts(struct capture_storage *storage);
void storage_drop_history(struct capture_storage *storage);
/* From here on, the tables stay as they are, and the same chunks give only their history. */
void storage_rewind_history(struct capture_storage *storage);
/* Drops it after `visit` has seen them. */
void storage_pass_history(struct capture_storage *storage, history_visitor *visit, void *data);
