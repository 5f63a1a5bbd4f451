/* The registers of a stopped thread on x86-64, as ptrace gives them. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* A function may use this much below its stack pointer. */
#define MACHINE_RED_ZONE 128

/* Up to the last of AVX-512. */
#define MACHINE_VECTORS_NOTE NT_X86_XSTATE
#define MACHINE_VECTORS_SIZE 2688

static inline uint64_t machine_traced_sp(const struct user_regs_struct *registers)
{
	return registers->rsp;
}

static inline uint64_t machine_traced_pc(const struct user_regs_struct *registers)
{
	return registers->rip;
}

static inline uint64_t machine_traced_thread_pointer(const struct user_regs_struct *registers)
{
	return registers->fs_base;
}

static inline bool machine_is_in_call(const struct user_regs_struct *registers)
{
	return (int64_t)registers->orig_rax >= 0;
}

static inline unsigned long long *machine_call_result(struct user_regs_struct *registers)
{
	return &registers->rax;
}
