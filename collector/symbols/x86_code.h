/* x86 code: the few instructions that tell where a stub leads. Each is consumed only if it is next.
 */
#pragma once

#include "collector/base/cursor.h"

struct x86_code {
	struct cursor bytes;
	uint64_t end_address;
};

static inline struct x86_code x86_code_over(const void *bytes, size_t size, uint64_t address)
{
	return (struct x86_code){ cursor_over(bytes, size), address + size };
}

static inline uint64_t x86_address(const struct x86_code *code)
{
	return code->end_address - cursor_left(&code->bytes);
}

static inline bool x86_skip(struct x86_code *code, const char *opcode)
{
	size_t size = strlen(opcode);

	return size <= cursor_left(&code->bytes) && !memcmp(code->bytes.next, opcode, size) &&
	       cursor_take(&code->bytes, size);
}

static inline bool x86_skip_endbr(struct x86_code *code)
{
	return x86_skip(code, "\xf3\x0f\x1e\xfa");
}

/* The address that an instruction's last four bytes give, relative to its end. 0 for another. */
static inline uint64_t x86_target(struct x86_code *code, const char *opcode)
{
	int32_t distance;

	if (!x86_skip(code, opcode) || !cursor_read(&code->bytes, sizeof(distance), &distance))
		return 0;
	return x86_address(code) + distance;
}
