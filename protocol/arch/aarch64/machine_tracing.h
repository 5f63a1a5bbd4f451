/* The registers of a stopped thread on aarch64, as ptrace gives them. */
#pragma once

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "protocol/sys.h"

#define MACHINE_RED_ZONE 0

/* The first 128 bits of each. */
#define MACHINE_VECTORS_NOTE NT_PRFPREG
#define MACHINE_VECTORS_SIZE sizeof(struct user_fpsimd_struct)

/* A call's result takes the place of its first argument, so that must be read before the stop. */
#define MACHINE_FORGETS_CALL true

static inline uint64_t machine_traced_sp(const struct user_regs_struct *registers)
{
	return registers->sp;
}

static inline uint64_t machine_traced_pc(const struct user_regs_struct *registers)
{
	return registers->pc;
}

static inline uint64_t machine_traced_thread_pointer(uint32_t tid,
						     const struct user_regs_struct *registers)
{
	uint64_t pointer = 0;

	(void)registers;
	sys(ptrace, PTRACE_GETREGSET, tid, NT_ARM_TLS,
	    &((struct iovec){ &pointer, sizeof(pointer) }));
	return pointer;
}

/* Eight of them survive a call. */
static inline bool machine_vectors_may_be_live(const struct user_regs_struct *registers)
{
	(void)registers;
	return true;
}

/*
 * Makes a system call that the stop has cut short start again, and returns whether there was one.
 * The other two are where the thread slept just before, and with what.
 */
static inline bool machine_restart_call(struct user_regs_struct *registers, uint64_t pc,
					const uint64_t arguments[6])
{
	if (registers->regs[0] != -(uint64_t)EINTR || registers->pc != pc ||
	    memcmp(registers->regs + 1, arguments + 1, 5 * sizeof(*arguments)) != 0)
		return false;
	registers->regs[0] = arguments[0];
	registers->pc -= MACHINE_SYSCALL_SIZE;
	return true;
}
