/* What the unwinder and the signal handlers need to know of x86-64. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "machine_code.h"
#include "protocol/sys.h"

/* The two have different layouts. */
#define ARCH_OLD_CONDITION_VERSION "GLIBC_2.2.5"
#define ARCH_CONDITION_VERSION "GLIBC_2.3.2"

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

static ALWAYS_INLINE uintptr_t arch_caller_fp(struct caller caller)
{
	return caller.fp;
}

static ALWAYS_INLINE const uintptr_t *arch_caller_slot(struct caller caller)
{
	return (const uintptr_t *)caller.sp - 1;
}

/* One word that tells both the stack pointer and the slot. */
static ALWAYS_INLINE uintptr_t arch_caller_position(struct caller caller)
{
	return caller.sp;
}

/* How far below a frame's stack pointer its return address is: always a word, so it takes no room.
 */
struct return_depth {
};

static ALWAYS_INLINE struct return_depth arch_depth(uintptr_t words)
{
	(void)words;
	return (struct return_depth){};
}

static ALWAYS_INLINE uintptr_t arch_depth_words(struct return_depth depth)
{
	(void)depth;
	return 1;
}

/* Where a function has that and the frame pointer, in words below its caller's stack pointer. */
#define ARCH_SAVES_BITS 8

static ALWAYS_INLINE uint32_t arch_saves(uint32_t return_words, uint32_t fp_words)
{
	(void)return_words;
	return fp_words;
}

static ALWAYS_INLINE uint32_t arch_return_words(uint32_t saves)
{
	(void)saves;
	return 1;
}

static ALWAYS_INLINE uint32_t arch_fp_words(uint32_t saves)
{
	return saves;
}

/* The context of the interrupted code, given `sp` in the signal trampoline's frame. */
static inline uintptr_t arch_signal_context(uintptr_t sp)
{
	return sp;
}

static inline uintptr_t arch_context_slot(uintptr_t context, unsigned dwarf_register)
{
	return context + machine_signal_offset(dwarf_register);
}

static inline uintptr_t arch_interrupted_register(const ucontext_t *context,
						  unsigned dwarf_register)
{
	return *(const uintptr_t *)arch_context_slot((uintptr_t)context, dwarf_register);
}

static inline uintptr_t arch_interrupted_address(const ucontext_t *context)
{
	return arch_interrupted_register(context, ARCH_PC);
}

/* For code without tables. Those of libc tell of its own. */
static inline bool arch_is_signal_return(uintptr_t address)
{
	(void)address;
	return false;
}

/* The context of a handler with this caller and third argument, or NULL unless the kernel started
 * it. */
static inline ucontext_t *arch_kernel_context(struct caller caller, void *argument)
{
	return caller.sp == (uintptr_t)argument ? argument : NULL;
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

/* Stores are seen in order. An atomic one would cost the hooks some moves between registers. */
static ALWAYS_INLINE void arch_clear_after_stores(bool *flag)
{
	*flag = false;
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
