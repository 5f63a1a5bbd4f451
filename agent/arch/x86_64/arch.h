/* What the unwinder and the signal handlers need to know of x86-64. */
#pragma once

#include <signal.h>
#include <stdbool.h>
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

static inline uintptr_t arch_interrupted_register(const ucontext_t *context,
						  unsigned dwarf_register)
{
	return *(const uintptr_t *)arch_signal_slot((uintptr_t)context, dwarf_register);
}

static inline uintptr_t arch_interrupted_address(const ucontext_t *context)
{
	return arch_interrupted_register(context, ARCH_RETURN_ADDRESS);
}

/* Whether a handler with this caller and this third argument was started by the kernel. */
static inline bool arch_is_signal_frame(struct caller caller, const ucontext_t *context)
{
	return caller.sp == (uintptr_t)context;
}

/* The third argument of a handler that was interrupted as it started. */
static inline const ucontext_t *arch_handler_context(const ucontext_t *context)
{
	return (const ucontext_t *)context->uc_mcontext.gregs[REG_RDX];
}

/* `syscall` leaves the address after it in rcx. */
static inline bool arch_ends_system_call(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

/* The call's number is gone by then, but its arguments and result are those of rt_sigprocmask. */
static inline bool arch_may_have_unblocked(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	int how = (int)registers[REG_RDI];

	return arch_ends_system_call(context) && !registers[REG_RAX] &&
	       (how == SIG_UNBLOCK || how == SIG_SETMASK) && registers[REG_R10] == sizeof(uint64_t);
}

/* What rt_sigaction takes. */
struct kernel_action {
	sighandler_t handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};
#define ARCH_SA_RESTORER 0x04000000

/* With AVX-512, for kernels too old to tell. They support nothing larger. */
#define ARCH_SIGNAL_FRAME_SIZE 3632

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

/* One instruction is enough against signals. An exchange would lock the bus as well. */
#define arch_try_set arch_try_set
static inline bool arch_try_set(bool *flag)
{
	bool found = false;

	__asm__ volatile("cmpxchgb %2, %1" : "+a"(found), "+m"(*flag) : "q"((bool)true) : "memory");
	return !found;
}
