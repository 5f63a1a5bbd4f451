/* The code around signal handlers and stacks that C cannot express. */
#pragma once

#define RELAY_STUB_COUNT 128
#define RELAY_STUB_SIZE 16
/* No more than a hook may use anyway. */
#define WIPED_STACK_SIZE 1024

#ifndef __ASSEMBLER__
#include <signal.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Each is a signal handler that jumps to relay_signal(), with its own index added. */
extern const char arch_relay_stubs[];
void relay_signal(int number, siginfo_t *info, void *context, unsigned index);

/* Where a handler that libc has not installed returns to. */
void arch_return_from_signal(void);

void arch_call_on_stack(const siginfo_t *info, const ucontext_t *context,
			void (*function)(const siginfo_t *, const ucontext_t *), char *top);

/* Stores the caller's registers that survive a call, by DWARF's numbers, and zero for the others.
 */
void arch_save_registers(uint64_t *registers);

/* Zeroes the dead stack below its caller, and the scratch registers. Returns its argument. */
void *arch_wipe_stack(void *result);

#pragma GCC visibility pop
#endif
