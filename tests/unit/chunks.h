/* Packs any bytes as the chunks of a capture, with sound checksums, and unpacks them. */
#pragma once

#include <lz4.h>
#include <unistd.h>

#include "collector/base/cursor.h"
#include "collector/capture/format.h"
#include "tests/unit/bytes.h"

static inline GByteArray *contents_of(int fd)
{
	GByteArray *bytes = g_byte_array_new();

	g_byte_array_set_size(bytes, (guint)lseek(fd, 0, SEEK_END));
	g_assert_cmpint(pread(fd, bytes->data, bytes->len, 0), ==, bytes->len);
	return bytes;
}

static inline GByteArray *file_new(void)
{
	return PUT(g_byte_array_new(), struct format_header,
		   { FORMAT_MAGIC, FORMAT_VERSION, ~(uint32_t)FORMAT_VERSION });
}

/* Pads the packed bytes to `least`. */
static inline GByteArray *file_add_packed(GByteArray *file, const void *records, size_t size,
					  size_t least)
{
	int bound = LZ4_compressBound((int)size);
	g_autofree char *packed = g_malloc0(bound);
	size_t packed_size = LZ4_compress_default(records, packed, (int)size, bound);

	packed_size = MAX(packed_size, least);

	struct format_chunk chunk = format_chunk_header(packed, packed_size, size, file->len);

	g_byte_array_append(file, (const guint8 *)&chunk, sizeof(chunk));
	return g_byte_array_append(file, (const guint8 *)packed, packed_size);
}

static inline GByteArray *file_add_chunk(GByteArray *file, const void *records, size_t size)
{
	return file_add_packed(file, records, size, size / FORMAT_RATIO_MAX + 1);
}

static inline GByteArray *records_of(const GByteArray *file)
{
	GByteArray *records = g_byte_array_new();
	struct cursor cursor = cursor_over(file->data, file->len);
	struct format_chunk chunk;

	cursor_take(&cursor, sizeof(struct format_header));
	while (cursor_read(&cursor, sizeof(chunk), &chunk)) {
		int start = (int)records->len, size = (int)chunk.raw_size;

		g_byte_array_set_size(records, start + size);
		g_assert_cmpint(LZ4_decompress_safe_partial(cursor_take(&cursor, chunk.packed_size),
							    (char *)records->data + start,
							    (int)chunk.packed_size, size, size),
				==, size);
	}
	return records;
}
