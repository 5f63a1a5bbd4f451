/*
 * Cursor: the one way to read untrusted bytes. A read past the end yields zero or NULL and sets
 * `failed`, which stays set, so a caller may read a whole record and check once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .next = data, .end = (const uint8_t *)data + size };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->next);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->next = cursor->end;
	cursor->failed = true;
}

/* Returns the next `size` bytes in place. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->next;

	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->next += size;
	return start;
}

static inline bool cursor_read(struct cursor *cursor, size_t size, void *ret)
{
	bool fits = size <= cursor_left(cursor);
	const void *bytes = cursor_take(cursor, size);

	if (fits)
		memcpy(ret, bytes, size);
	return fits;
}

/* An unsigned LEB128 number. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
		uint8_t byte = *cursor->next++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

/* A zigzag-coded signed number. */
static inline int64_t cursor_signed(struct cursor *cursor)
{
	uint64_t coded = cursor_varint(cursor);

	return (int64_t)((coded >> 1) ^ -(coded & 1));
}

/* A number below `limit`, such as an index. */
static inline uint32_t cursor_index(struct cursor *cursor, uint32_t limit)
{
	uint64_t index = cursor_varint(cursor);

	if (index < limit)
		return (uint32_t)index;
	cursor_fail(cursor);
	return 0;
}

/* A NUL-terminated string, in place. */
static inline const char *cursor_string(struct cursor *cursor)
{
	return cursor_take(cursor, strnlen((const char *)cursor->next, cursor_left(cursor)) + 1);
}
