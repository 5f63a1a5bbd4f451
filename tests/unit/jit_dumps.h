/* Writes jitdumps, entry by entry. */
#pragma once

#include <string.h>

#include "tests/unit/bytes.h"

#define V8_PADDING 0xdeadbeef

static inline GByteArray *dump_new(uint32_t padding, uint64_t flags)
{
	GByteArray *dump = g_byte_array_new();

	PUT(dump, uint32_t, 0x4a695444, 1, 40, 62, padding, 1);
	return PUT(dump, uint64_t, 0, flags);
}

static inline void put_load(GByteArray *dump, uint64_t time_ns, uint64_t start, const char *name)
{
	static const uint8_t code[0x41];

	PUT(dump, uint32_t, 0, 56 + strlen(name) + 1 + sizeof(code));
	PUT(dump, uint64_t, time_ns, 0, start, start, sizeof(code), 0);
	g_byte_array_append(dump, (const void *)name, strlen(name) + 1);
	g_byte_array_append(dump, code, sizeof(code));
}

/* Lines 7 and 9 start 8 and 16 bytes after `biased`. `size` is that of each file name. */
static inline void put_lines(GByteArray *dump, uint64_t start, uint64_t biased, const char *source,
			     size_t size)
{
	PUT(dump, uint32_t, 2, 32 + 2 * (16 + size));
	PUT(dump, uint64_t, 1, start, 2);
	for (uint64_t i = 1; i <= 2; i++) {
		PUT(dump, uint64_t, biased + 8 * i);
		PUT(dump, uint32_t, 5 + 2 * i, 0);
		g_byte_array_append(dump, (const void *)source, size);
	}
}

static inline GByteArray *busy_dump(void)
{
	GByteArray *dump = dump_new(0, 0);

	put_lines(dump, 0x1000, 0x1000, "a.js", sizeof("a.js"));
	put_load(dump, 100, 0x1000, "first");
	PUT(dump, uint32_t, 77, 19, 0, 0);
	PUT(dump, uint8_t, 1, 2, 3);
	PUT(dump, uint32_t, 1, 64);
	PUT(dump, uint64_t, 200, 0, 0x2000, 0x1000, 0x2000, 0x41, 0);
	put_load(dump, 300, 0x1000, "second");
	return dump;
}
