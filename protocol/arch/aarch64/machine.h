/* What both sides need of aarch64: registers, system calls and the counter. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MACHINE_ELF EM_AARCH64
/* The kernel is built for one of three sizes. */
#define MACHINE_PAGE_SIZE getpagesize()
#define MACHINE_PAGE_MIN 4096
#define MACHINE_PAGE_MAX 65536
/* Unless a program asks for more. */
#define MACHINE_ADDRESS_BITS 48
/* The kernel's name for the clock source that machine_ticks() reads. */
#define MACHINE_CLOCK_SOURCE "arch_sys_counter"
#define MACHINE_VDSO_CLOCK "__kernel_clock_gettime"
/* A thread's variables lie above its thread pointer, and libc's descriptor below. */
#define MACHINE_TLS_IS_ABOVE true

/* DWARF's register numbers. */
enum { ARCH_FP = 29, ARCH_RETURN_ADDRESS, ARCH_SP, ARCH_PC, ARCH_REGISTERS };

/* A call leaves its return address in a register, and a leaf may keep it there. */
#define ARCH_HAS_LINK_REGISTER true
/* A frame pointer points at the saved one and the return address, anywhere in their frame. */
#define ARCH_FRAME_RECORD_WORDS 2
#define ARCH_RECORD_ENDS_FRAME false
#define ARCH_SIGNS_RETURN_ADDRESSES true

/* Those registers as perf knows them, and their numbers in the order in which it gives them. */
#define MACHINE_PERF_REGISTER_MASK 0x1ffffffff
#define MACHINE_PERF_REGISTER_ORDER                                                               \
	{                                                                                         \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
			23, 24, 25, 26, 27, 28, 29, 30, 31, 32                                    \
	}

#define MACHINE_SYSCALL_SIZE 4
/* The register with a system call's first argument. */
#define MACHINE_SYSCALL_ARGUMENT 0

/* No register tells a system call from a fault. Nor is that needed: clone() has whole tables. */
static inline bool machine_shows_system_call(const uint64_t registers[ARCH_REGISTERS])
{
	(void)registers;
	return false;
}

/* Without its signature. To a processor without pointer authentication, `xpaclri` is a no-op. */
static inline uint64_t machine_code_address(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link));
	return link;
}

/* Asks the resolver of an indirect function for the version that suits this processor. */
static inline void *machine_resolve(void *resolver)
{
	return ((void *(*)(uint64_t, const void *))resolver)(getauxval(AT_HWCAP), NULL);
}

static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

/* No later instruction starts before all earlier ones have, and their branches are decided. */
static inline void machine_fence(void)
{
	__asm__ volatile("isb" ::: "memory");
}

/* For a time that nothing is ordered by. */
static inline uint64_t machine_ticks_unordered(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

/*
 * Fenced, or the reading could be older than a load that the event depends on. A tick may last
 * 50 ns, in which a block can pass to another thread. Waiting for the next one rules out a tie.
 */
static inline uint64_t machine_ticks(void)
{
	machine_fence();

	uint64_t first = machine_ticks_unordered(), ticks;

	while ((ticks = machine_ticks_unordered()) == first)
		;
	return ticks;
}
