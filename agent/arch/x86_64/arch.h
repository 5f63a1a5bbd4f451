/* What the unwinder needs to know of x86-64. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "machine.h"

/* A function's registers at a call. The address that the call returns to is the word below `sp`. */
struct caller {
	uintptr_t sp, fp;
};

/* Expanded in a hook, this describes the hook's caller. */
#define ARCH_CALLER()                                                  \
	({                                                             \
		const uintptr_t *frame_ = __builtin_frame_address(0);  \
		(struct caller){ (uintptr_t)(frame_ + 2), frame_[0] }; \
	})

/* Where a register of the interrupted code is, given `sp` in the signal trampoline's frame. */
static inline uintptr_t arch_signal_slot(uintptr_t sp, unsigned dwarf_register)
{
	static const uint8_t positions[ARCH_REGISTERS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	return sp + offsetof(ucontext_t, uc_mcontext.gregs) +
	       positions[dwarf_register] * sizeof(greg_t);
}

/* The address that the function of a new makecontext() context will return to. */
static inline uintptr_t arch_context_return_address(const ucontext_t *context)
{
	return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

/* An address just above the stack of a thread other than the first: its control block. */
static inline uintptr_t arch_thread_stack_top(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

/* It never faults. A compiler emits this only when told that the processor is a recent one. */
static inline void arch_prefetch_for_write(const char *address)
{
	__asm__("prefetchw %0" : : "m"(*address));
}
