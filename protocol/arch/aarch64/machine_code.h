/*
 * The little that the unwinders read of aarch64 instructions, for where tables and registers do not
 * suffice: code without tables that is interrupted before or after it has its frame, a frame whose
 * pointer is unknown, and the kernel's return from a signal.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define MACHINE_PROLOGUE_MAX 4
#define MACHINE_STUB_SIZE 16
/* Farther from its entry, an instruction is as likely to be another function's. */
#define MACHINE_LEAF_SIZE_MAX 512
/* The return address in its register counts as one. */
#define MACHINE_BARE_FRAME_WORDS_MAX 1

/* How far around an instruction or a return address the functions below read. */
#define MACHINE_CODE_BEFORE 8
#define MACHINE_CODE_AFTER 16

#define INSTRUCTION_SVC 0xd4000001
/* mov x8, #SYS_rt_sigreturn; svc #0. The kernel has no tables for it. */
#define MACHINE_SIGNAL_RETURN "\x68\x11\x80\xd2\x01\x00\x00\xd4"
#define MACHINE_SIGNAL_RETURN_SIZE 8

/* Where a register of the interrupted code is, from the stack pointer at that return. */
static inline size_t machine_signal_offset(unsigned dwarf_register)
{
	return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) +
	       dwarf_register * sizeof(uint64_t);
}

static inline uint32_t instruction_at(const uint8_t *code)
{
	uint32_t instruction;

	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

/* `code` is at one of its instructions, or one byte further. */
static inline bool machine_is_signal_return(const uint8_t *code)
{
	code -= (uintptr_t)code % 4;
	if (instruction_at(code) == INSTRUCTION_SVC)
		code -= 4;
	return !memcmp(code, MACHINE_SIGNAL_RETURN, MACHINE_SIGNAL_RETURN_SIZE);
}

/* stp x29, x30, [sp, #N], with or without a change of sp. */
static inline bool stores_frame_record(uint32_t instruction)
{
	return (instruction & 0xff407fff) == 0xa9007bfd;
}

/* A stub of the PLT uses only x16 and x17: adrp, ldr, add and br. Its header first saves x16. */
static inline bool is_in_stub(uint32_t instruction)
{
	return instruction == 0xa9bf7bf0 || (instruction & 0x9f00001f) == 0x90000010 ||
	       (instruction & 0xffc003ff) == 0xf9400211 ||
	       (instruction & 0xffc003ff) == 0x91000210 || instruction == 0xd61f0220;
}

/* 0 if the return address is still or again in its register at `code`, or -1 if that is unknown. */
static inline int machine_words_pushed(const uint8_t *code)
{
	uint32_t instruction = instruction_at(code);

	/* Hints mark a branch target, and sign or check the return address. */
	for (int i = 1; i < 3 && (instruction & 0xfffffe1f) == 0xd503221f; i++)
		instruction = instruction_at(code + 4 * i);
	if ((instruction & 0xffdfffff) == 0xd65f03c0 || (instruction & 0xfffffbff) == 0xd65f0bff)
		return 0; /* ret, retaa or retab */
	return stores_frame_record(instruction) || is_in_stub(instruction) ||
			       instruction == 0x910003fd /* mov x29, sp */ ?
		       0 :
		       -1;
}

/* Where the call before `code`, which is at `address`, leads; or 0 if that is no direct call. */
static inline uint64_t machine_call_target(const uint8_t *code, uint64_t address)
{
	uint32_t call = instruction_at(code - 4);

	return call >> 26 == 0x25 ? address - 4 + (uint64_t)((int32_t)(call << 6) >> 4) : 0;
}

/* blr, or one of its forms that authenticate. */
static inline int machine_follows_indirect_call(const uint8_t *code)
{
	return (instruction_at(code - 4) & 0xfefff000) == 0xd63f0000;
}

/* A frame's pointer is most often its stack pointer, and otherwise the search finds it. */
static inline uint64_t machine_locals_size(const uint8_t prologue[MACHINE_PROLOGUE_MAX])
{
	(void)prologue;
	return 0;
}

/* The word that the stub of the PLT at `address` jumps through, or `address` if it is none. */
static inline uint64_t machine_stub_slot(const uint8_t stub[MACHINE_STUB_SIZE], uint64_t address)
{
	/* It may start with a mark for branch targets. */
	for (int offset = 0; offset <= 4; offset += 4) {
		uint32_t page = instruction_at(stub + offset),
			 load = instruction_at(stub + offset + 4);
		int32_t pages = (int32_t)((page >> 5 << 2 | (page >> 29 & 3)) << 11) >> 11;

		if ((page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211)
			return ((address + (uint64_t)offset) & ~(uint64_t)0xfff) +
			       ((uint64_t)pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
	}
	return address;
}
