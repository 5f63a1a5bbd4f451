/* The registers of a stopped thread on x86-64, as ptrace gives them. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* A function may use this much below its stack pointer. */
#define MACHINE_RED_ZONE 128

/* Up to the last of AVX-512. */
#define MACHINE_VECTORS_NOTE NT_X86_XSTATE
#define MACHINE_VECTORS_SIZE 2688

#define MACHINE_FORGETS_CALL false
/* The kernel's own: the call starts again, unless a signal's handler runs. */
#define ERESTARTNOHAND 514

static inline uint64_t machine_traced_sp(const struct user_regs_struct *registers)
{
	return registers->rsp;
}

static inline uint64_t machine_traced_pc(const struct user_regs_struct *registers)
{
	return registers->rip;
}

static inline uint64_t machine_traced_thread_pointer(uint32_t tid,
						     const struct user_regs_struct *registers)
{
	(void)tid;
	return registers->fs_base;
}

static inline bool machine_is_in_call(const struct user_regs_struct *registers)
{
	return (int64_t)registers->orig_rax >= 0;
}

/* No call preserves them, so in one they hold only leftovers. */
static inline bool machine_vectors_may_be_live(const struct user_regs_struct *registers)
{
	return !machine_is_in_call(registers);
}

/* Makes a system call that the stop has cut short start again. Returns whether there was one. */
static inline bool machine_restart_call(struct user_regs_struct *registers, uint64_t pc,
					const uint64_t arguments[6])
{
	(void)pc;
	(void)arguments;
	if (!machine_is_in_call(registers) || registers->rax != -(uint64_t)EINTR)
		return false;
	registers->rax = -(uint64_t)ERESTARTNOHAND;
	return true;
}
