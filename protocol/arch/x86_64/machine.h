/* What both sides need of x86-64: registers, system calls and the cycle counter. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#define MACHINE_ELF EM_X86_64
#define MACHINE_PAGE_SIZE 4096
#define MACHINE_PAGE_MIN MACHINE_PAGE_SIZE
#define MACHINE_PAGE_MAX MACHINE_PAGE_SIZE
/* Unless a program asks for more. */
#define MACHINE_ADDRESS_BITS 47
/* The kernel's name for the clock source that machine_ticks() reads. */
#define MACHINE_CLOCK_SOURCE "tsc"
#define MACHINE_VDSO_CLOCK "__vdso_clock_gettime"
/* A thread's variables lie below its thread pointer, and libc's descriptor above. */
#define MACHINE_TLS_IS_ABOVE false

/* DWARF's register numbers. */
enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_RETURN_ADDRESS = 16, ARCH_PC = 16, ARCH_REGISTERS };

/* A call pushes its return address. */
#define ARCH_HAS_LINK_REGISTER false
/* A frame pointer points at the saved one, and the frame ends this many words above. */
#define ARCH_FRAME_RECORD_WORDS 2
#define ARCH_RECORD_ENDS_FRAME true
#define ARCH_SIGNS_RETURN_ADDRESSES false

/* Those registers as perf knows them, and their numbers in the order in which it gives them. */
#define MACHINE_PERF_REGISTER_MASK 0xff01ff
#define MACHINE_PERF_REGISTER_ORDER                                      \
	{                                                                \
		0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 \
	}

#define MACHINE_SYSCALL_SIZE 2
/* The register with a system call's first argument. */
#define MACHINE_SYSCALL_ARGUMENT 5

/* A system call, unlike a fault, leaves the address that it returns to in rcx. */
static inline bool machine_shows_system_call(const uint64_t registers[ARCH_REGISTERS])
{
	return registers[2] == registers[ARCH_PC];
}

static inline uint64_t machine_code_address(uint64_t return_address)
{
	return return_address;
}

/* Asks the resolver of an indirect function for the version that suits this processor. */
static inline void *machine_resolve(void *resolver)
{
	return ((void *(*)(void))resolver)();
}

static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* No later instruction starts before all earlier ones have finished. */
static inline void machine_fence(void)
{
	__asm__ volatile("lfence" ::: "memory");
}

/* For a time that nothing is ordered by. */
static inline uint64_t machine_ticks_unordered(void)
{
	return __builtin_ia32_rdtsc();
}

/* Fenced, or the reading could be older than a load that the event depends on. */
static inline uint64_t machine_ticks(void)
{
	machine_fence();
	return __builtin_ia32_rdtsc();
}
