/*
 * The little that the unwinders read of x86-64 instructions, for where tables and registers do not
 * suffice: code without tables that is interrupted before or after it has its frame, and a frame
 * whose pointer is unknown.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define MACHINE_PROLOGUE_MAX 64
#define MACHINE_STUB_SIZE 16
/* Farther from its entry, an instruction is as likely to be another function's. */
#define MACHINE_LEAF_SIZE_MAX 512
/* Enough for each library's _init(), which only aligns the stack. */
#define MACHINE_BARE_FRAME_WORDS_MAX 2

/* How far around an instruction or a return address the functions below read. */
#define MACHINE_CODE_BEFORE 8
#define MACHINE_CODE_AFTER 16

/* libc's tables describe the return from a signal, so it need not be known by its bytes. */
#define MACHINE_SIGNAL_RETURN ""
#define MACHINE_SIGNAL_RETURN_SIZE 0

/* Where a register of the interrupted code is, from the stack pointer at that return. */
static inline size_t machine_signal_offset(unsigned dwarf_register)
{
	static const uint8_t positions[] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	return offsetof(ucontext_t, uc_mcontext.gregs) + positions[dwarf_register] * sizeof(greg_t);
}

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
static inline int machine_words_pushed(const uint8_t *code)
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

/* Where the call before `code`, which is at `address`, leads; or 0 if that is no direct call. */
static inline uint64_t machine_call_target(const uint8_t *code, uint64_t address)
{
	int32_t distance;

	memcpy(&distance, code - sizeof(distance), sizeof(distance));
	return code[-5] == CALL ? address + (uint64_t)distance : 0;
}

static inline int machine_follows_indirect_call(const uint8_t *code)
{
	/* The opcode and its ModRM byte, and then perhaps an index and a displacement. */
	for (int size = 2; size <= 7; size++)
		if (size != 5 && code[-size] == 0xff && (code[1 - size] & 0x38) == 0x10)
			return 1;
	return 0;
}

/* By how much a function's first `sub $N, %rsp` lowers the stack pointer, or 0. */
static inline uint64_t machine_locals_size(const uint8_t prologue[MACHINE_PROLOGUE_MAX])
{
	for (const uint8_t *next = prologue; next + 7 <= prologue + MACHINE_PROLOGUE_MAX; next++) {
		uint32_t size;

		memcpy(&size, next + 3, sizeof(size));
		if (!memcmp(next, "\x48\x81\xec", 3))
			return size;
		/* 128 does not fit in a signed byte, so it is subtracted by adding -128. */
		if (!memcmp(next, "\x48\x83\xec", 3) || !memcmp(next, "\x48\x83\xc4\x80", 4))
			return next[3];
	}
	return 0;
}

/* The word that the stub of the PLT at `address` jumps through, or `address` if it is none. */
static inline uint64_t machine_stub_slot(const uint8_t stub[MACHINE_STUB_SIZE], uint64_t address)
{
	const uint8_t *jump = memmem(stub, MACHINE_STUB_SIZE - sizeof(int32_t), "\xff\x25", 2);
	int32_t distance;

	if (!jump)
		return address;
	memcpy(&distance, jump + 2, sizeof(distance));
	return address + (uint64_t)(jump + 6 - stub + distance);
}
