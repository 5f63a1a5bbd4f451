/* DWARF's encodings of numbers, on top of the cursor. */
#pragma once

#include <glib.h>

#include "collector/base/cursor.h"

/* An unsigned number of up to 8 bytes, in the machine's byte order. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > sizeof(value))
		cursor_fail(cursor);
	else
		cursor_read(cursor, size,
			    (char *)&value + (G_BYTE_ORDER == G_BIG_ENDIAN ? 8 - size : 0));
	return value;
}

static inline int64_t sign_extend(uint64_t value, size_t bits)
{
	return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	const uint8_t *start = cursor->next;
	uint64_t value = cursor_varint(cursor);

	return sign_extend(value, 7 * (cursor->next - start));
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return bytes ? cursor_over(bytes, size) : *cursor;
}

/* A table that starts with its length, which also tells whether offsets take 4 bytes or 8. */
static inline struct cursor cursor_dwarf_table(struct cursor *cursor, size_t *offset_size)
{
	uint64_t length = cursor_fixed(cursor, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_split(cursor, length == UINT32_MAX ? cursor_fixed(cursor, 8) : length);
}
