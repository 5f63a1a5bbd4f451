/* Writes numbers as the file has them. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum { VARINT_MAX = 10 };

static inline uint8_t *encode_varint(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

static inline uint64_t zigzag(int64_t value)
{
	return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

/* Room for `size` more bytes, of which buffer_commit() keeps a part. */
static inline uint8_t *buffer_reserve(GString *buffer, size_t size)
{
	size_t used = buffer->len;

	if (used + size >= buffer->allocated_len)
		g_string_truncate(g_string_set_size(buffer, used + size), used);
	return (uint8_t *)buffer->str + used;
}

static inline void buffer_commit(GString *buffer, const uint8_t *end)
{
	buffer->len = (size_t)((const char *)end - buffer->str);
}

static inline void put_varint(GString *buffer, uint64_t value)
{
	buffer_commit(buffer, encode_varint(buffer_reserve(buffer, VARINT_MAX), value));
}
