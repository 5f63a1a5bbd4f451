#include "collector/capture/framing.h"

#include <errno.h>
#include <lz4.h>

#include "collector/base/error.h"
#include "collector/capture/decode.h"
#include "collector/capture/encode.h"
#include "collector/capture/format.h"

#define FIRST_READ_SIZE (2u << 20)

static const struct {
	const char *magic, *what;
} foreign_formats[] = {
	{ "PERFILE2", "a perf.data file, which `perf report` reads" },
	{ "\x1f\x8b", "a gzip file, such as a pprof profile" },
	{ "\x28\xb5\x2f\xfd", "a zstd file, such as a heaptrack recording" },
	{ "\177ELF", "a program; record it with `prof-run -- PROGRAM`" },
};

static bool starts_with(const void *bytes, size_t size, const char *prefix)
{
	return size >= strlen(prefix) && !memcmp(bytes, prefix, strlen(prefix));
}

bool framing_read_header(FILE *file, GError **error)
{
	struct format_header header;
	size_t size = fread(&header, 1, sizeof(header), file);

	if (ferror(file))
		return error_set(error, "%s", g_strerror(errno));
	if (!size)
		return error_set(
			error,
			"the file is empty, as when a program is killed before recording begins");
	for (size_t i = 0; i < G_N_ELEMENTS(foreign_formats); i++)
		if (starts_with(&header, size, foreign_formats[i].magic))
			return error_set(error, "not a prof capture: it is %s",
					 foreign_formats[i].what);
	if (memcmp(header.magic, FORMAT_MAGIC, MIN(size, sizeof(header.magic))) != 0)
		return error_set(error, "not a prof capture; make one with `prof-run -- PROGRAM`");
	if (size < sizeof(header))
		return error_set(error, "the capture is cut short inside its header");

	uint32_t version = GUINT32_FROM_LE(header.version);

	if (version > FORMAT_VERSION)
		return error_set(error,
				 "%s: it says format version %u, and this prof reads up to %u",
				 header.version_check == ~header.version ?
					 "the capture is from a newer prof, so upgrade" :
					 "the capture is damaged or from a newer prof",
				 version, FORMAT_VERSION);
	if (!version || header.version_check != ~header.version)
		return error_set(error, "the capture's header is damaged");
	return true;
}

/* NULL if the file ends first. Memory grows with what is there, whatever `size` claims. */
static char *read_exactly(FILE *file, size_t size)
{
	g_autofree char *bytes = NULL;

	for (size_t done = 0; done < size;) {
		size_t step = MIN(size - done, MAX(done, FIRST_READ_SIZE));

		bytes = g_realloc(bytes, done + step);
		if (fread(bytes + done, 1, step, file) < step)
			return NULL;
		done += step;
	}
	return g_steal_pointer(&bytes);
}

enum chunk_result framing_read_chunk(FILE *file, struct capture *capture)
{
	static const struct format_chunk unwritten;
	struct format_chunk header;
	size_t size = fread(&header, 1, sizeof(header), file);

	if (size < sizeof(header))
		return size ? CHUNK_CUT : CHUNK_NONE;
	/* After a power failure a file may have its length but not its last contents. */
	if (!memcmp(&header, &unwritten, sizeof(header)))
		return CHUNK_CUT;
	if (!format_header_is_sound(&header, capture->file_size))
		return CHUNK_DAMAGED;

	uint32_t packed_size = GUINT32_FROM_LE(header.packed_size);
	int raw_size = (int)GUINT32_FROM_LE(header.raw_size);
	g_autofree char *packed = read_exactly(file, packed_size);

	if (!packed)
		return CHUNK_CUT;
	if (!format_contents_are_sound(&header, packed))
		return CHUNK_DAMAGED;

	g_autofree uint8_t *raw = g_malloc(raw_size);

	/* The partial form stops before any padding. */
	if (LZ4_decompress_safe_partial(packed, (char *)raw, (int)packed_size, raw_size,
					raw_size) != raw_size ||
	    !decode_chunk(capture->storage, g_steal_pointer(&raw), raw_size))
		return CHUNK_DAMAGED;
	capture->file_size += sizeof(header) + packed_size;
	return CHUNK_READ;
}

static void pack_chunk(const GString *chunk, GString *packed, uint64_t offset)
{
	int bound = LZ4_compressBound((int)chunk->len);
	struct format_chunk header;
	uint8_t *start = buffer_reserve(packed, sizeof(header) + (size_t)bound);
	uint8_t *data = start + sizeof(header);
	size_t used =
		(size_t)LZ4_compress_default(chunk->str, (char *)data, (int)chunk->len, bound);
	size_t size = MAX(used, (chunk->len + FORMAT_RATIO_MAX - 1) / FORMAT_RATIO_MAX);

	memset(data + used, 0, size - used);
	header = format_chunk_header(data, (uint32_t)size, (uint32_t)chunk->len, offset);
	memcpy(start, &header, sizeof(header));
	buffer_commit(packed, data + size);
}

void framing_put_chunk(GString *packed, const GString *chunk, uint64_t file_size)
{
	struct format_header header = {
		.version = GUINT32_TO_LE(FORMAT_VERSION),
		.version_check = GUINT32_TO_LE(~(uint32_t)FORMAT_VERSION),
	};

	memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
	if (!file_size)
		g_string_append_len(packed, (const char *)&header, sizeof(header));
	pack_chunk(chunk, packed, file_size ?: sizeof(header));
}
