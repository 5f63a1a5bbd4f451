/* The little that the collector reads of x86-64 instructions, to find a frame without its pointer.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#define MACHINE_CALL_MAX 8
#define MACHINE_PROLOGUE_MAX 64
#define MACHINE_STUB_SIZE 16

enum machine_call { MACHINE_NO_CALL, MACHINE_DIRECT_CALL, MACHINE_INDIRECT_CALL };

/* What the bytes before a return address could be. `distance` is from that to a direct target. */
static inline enum machine_call machine_call_before(const uint8_t bytes[MACHINE_CALL_MAX],
						    int32_t *distance)
{
	const uint8_t *end = bytes + MACHINE_CALL_MAX;

	memcpy(distance, end - sizeof(*distance), sizeof(*distance));
	if (end[-5] == 0xe8)
		return MACHINE_DIRECT_CALL;
	/* The opcode and its ModRM byte, and then perhaps an index and a displacement. */
	for (int size = 2; size <= 7; size++)
		if (size != 5 && end[-size] == 0xff && (end[1 - size] & 0x38) == 0x10)
			return MACHINE_INDIRECT_CALL;
	return MACHINE_NO_CALL;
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

/* The distance from a stub of the PLT to the word that it jumps through, or 0. */
static inline int64_t machine_stub_slot(const uint8_t stub[MACHINE_STUB_SIZE])
{
	const uint8_t *jump = memmem(stub, MACHINE_STUB_SIZE - sizeof(int32_t), "\xff\x25", 2);
	int32_t distance;

	if (!jump)
		return 0;
	memcpy(&distance, jump + 2, sizeof(distance));
	return jump + 6 - stub + distance;
}
