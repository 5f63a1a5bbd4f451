/*
 * Code without unwind tables is crossed by its frame pointer. But a signal may interrupt it where
 * that is still, or again, its caller's: in a prologue, at a return, or in a PLT stub.
 */
#pragma once

#include <stdint.h>
#include <string.h>

/* How far around their argument these functions read. */
#define ARCH_CODE_BEFORE 6
#define ARCH_CODE_AFTER 16

#define CODE_IS(code, bytes) (!memcmp(code, bytes, sizeof(bytes) - 1))

enum {
	PUSH_FP = 0x55,
	PUSH_NUMBER = 0x68,
	RETURN_AND_POP = 0xc2,
	RETURN = 0xc3,
	CALL = 0xe8,
	JUMP = 0xe9
};

static inline int sets_frame_pointer(const uint8_t *code)
{
	return CODE_IS(code, "\x48\x89\xe5") || CODE_IS(code, "\x48\x8b\xec");
}

/* How many words lie on top of the return address at `code`, or -1 if it is none of those places.
 */
static inline int arch_words_pushed(const uint8_t *code)
{
	if (CODE_IS(code, "\xf3\x0f\x1e\xfa")) /* endbr64 */
		code += 4;
	if (*code == RETURN || *code == RETURN_AND_POP ||
	    (*code == PUSH_FP && sets_frame_pointer(code + 1)))
		return 0;
	if (code[-1] == PUSH_FP && sets_frame_pointer(code))
		return 1;
	/* A stub jumps through memory. If unbound it pushes a number, and the PLT's head one more.
	 */
	if (CODE_IS(code, "\xff\x25"))
		return CODE_IS(code - 6, "\xff\x35") ? 2 : 0;
	if (*code == PUSH_NUMBER && code[5] == JUMP)
		return 0;
	if ((*code == JUMP && code[-5] == PUSH_NUMBER) ||
	    (CODE_IS(code, "\xff\x35") && CODE_IS(code + 6, "\xff\x25")))
		return 1;
	return -1;
}

/* Where the call before `return_address` leads, or 0 if that is not a direct call. */
static inline uintptr_t arch_call_target(const uint8_t *return_address)
{
	int32_t distance;

	memcpy(&distance, return_address - sizeof(distance), sizeof(distance));
	return return_address[-5] == CALL ? (uintptr_t)return_address + (uintptr_t)distance : 0;
}
