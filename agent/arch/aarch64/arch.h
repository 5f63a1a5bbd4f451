/* What the unwinder and the signal handlers need to know of aarch64. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "agent/memory.h"
#include "machine_code.h"

#define ARCH_CONDITION_VERSION "GLIBC_2.17"

/* A function's registers at a call. `record` has its frame pointer, and then the return address. */
struct caller {
	uintptr_t sp;
	const uintptr_t *record;
};

/* The two compilers put the frame record at opposite ends, and clang's CFA is that record. */
#ifdef __clang__
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_sponentry())
#else
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/*
 * Expanded in a hook, this describes the hook's caller until the block ends. The record is a copy,
 * since the hook's own would be gone after a tail call.
 */
#define ARCH_CALLER()                                                                          \
	((struct caller){ ARCH_CALLER_SP(),                                                    \
			  (const uintptr_t[]){ *(const uintptr_t *)__builtin_frame_address(0), \
					       (uintptr_t)__builtin_return_address(0) } })

static ALWAYS_INLINE uintptr_t arch_caller_fp(struct caller caller)
{
	return caller.record[0];
}

static ALWAYS_INLINE const uintptr_t *arch_caller_slot(struct caller caller)
{
	return caller.record + 1;
}

/* One word that tells both the stack pointer and, above any address, the slot. */
static ALWAYS_INLINE uintptr_t arch_caller_position(struct caller caller)
{
	return caller.sp ^ (caller.sp - (uintptr_t)caller.record) << 48;
}

/* How far below a frame's stack pointer its callee has put the return address. */
struct return_depth {
	uintptr_t words;
};

static ALWAYS_INLINE struct return_depth arch_depth(uintptr_t words)
{
	return (struct return_depth){ words };
}

static ALWAYS_INLINE uintptr_t arch_depth_words(struct return_depth depth)
{
	return depth.words;
}

/*
 * Where a function saves those two, in words below its caller's stack pointer. The frame pointer is
 * just under the return address, or 0 for nowhere. Frames of up to 128 KiB fit.
 */
#define ARCH_SAVES_BITS 15

static ALWAYS_INLINE uint32_t arch_saves(uint32_t return_words, uint32_t fp_words)
{
	return return_words * 2 + (fp_words != 0);
}

static ALWAYS_INLINE uint32_t arch_return_words(uint32_t saves)
{
	return saves / 2;
}

static ALWAYS_INLINE uint32_t arch_fp_words(uint32_t saves)
{
	return saves % 2 ? saves / 2 + 1 : 0;
}

/* The context of the interrupted code, given `sp` in the signal trampoline's frame. */
static inline uintptr_t arch_signal_context(uintptr_t sp)
{
	return sp + sizeof(siginfo_t);
}

static inline uintptr_t arch_context_slot(uintptr_t context, unsigned dwarf_register)
{
	return context - sizeof(siginfo_t) + machine_signal_offset(dwarf_register);
}

static inline uintptr_t arch_interrupted_register(const ucontext_t *context,
						  unsigned dwarf_register)
{
	return *(const uintptr_t *)arch_context_slot((uintptr_t)context, dwarf_register);
}

static inline uintptr_t arch_interrupted_address(const ucontext_t *context)
{
	return context->uc_mcontext.pc;
}

static inline bool arch_is_signal_return(uintptr_t address)
{
	return memory_is_readable(address - MACHINE_SYSCALL_SIZE - 1) &&
	       memory_is_readable(address + MACHINE_SYSCALL_SIZE) &&
	       machine_is_signal_return((const uint8_t *)address);
}

/*
 * The context of a handler with this caller, or NULL unless the kernel started it. Only with
 * SA_SIGINFO does the kernel pass that as an argument.
 */
static inline ucontext_t *arch_kernel_context(struct caller caller, void *argument)
{
	const uint8_t *code = (const uint8_t *)*arch_caller_slot(caller);

	(void)argument;
	return instruction_at(code) == instruction_at((const uint8_t *)MACHINE_SIGNAL_RETURN) &&
			       machine_is_signal_return(code) ?
		       (ucontext_t *)arch_signal_context(caller.sp) :
		       NULL;
}

/* The context of a handler that was interrupted as it started. */
static inline const ucontext_t *arch_handler_context(const ucontext_t *context)
{
	return (const ucontext_t *)arch_signal_context(context->uc_mcontext.sp);
}

/* The signal may have come just after a jump to nowhere. */
static inline bool arch_ends_system_call(const ucontext_t *context)
{
	uintptr_t previous = context->uc_mcontext.pc - MACHINE_SYSCALL_SIZE;

	return previous % MACHINE_SYSCALL_SIZE == 0 && memory_is_readable(previous) &&
	       instruction_at((const uint8_t *)previous) == INSTRUCTION_SVC;
}

static inline bool arch_may_have_unblocked(const ucontext_t *context)
{
	return context->uc_mcontext.regs[8] == SYS_rt_sigprocmask &&
	       !context->uc_mcontext.regs[0] && context->uc_mcontext.regs[1] &&
	       arch_ends_system_call(context);
}

/* For kernels too old to tell, which is before 4.18. */
#define ARCH_SIGNAL_FRAME_SIZE 5120

/* The address that the function of a new makecontext() context will return to. */
static inline uintptr_t arch_context_return_address(const ucontext_t *context)
{
	return context->uc_mcontext.regs[ARCH_RETURN_ADDRESS];
}

/* An address just above the stack of a thread other than the first: the end of its descriptor. */
static inline uintptr_t arch_thread_stack_top(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

static ALWAYS_INLINE void arch_clear_after_stores(bool *flag)
{
	__atomic_store_n(flag, false, __ATOMIC_RELEASE);
}

static inline void arch_prefetch_for_write(const char *address)
{
	__builtin_prefetch(address, 1);
}
