/* The code around signal handlers that C cannot express. */
#pragma once

#define RELAY_STUB_COUNT 128
#define RELAY_STUB_SIZE 16

#ifndef __ASSEMBLER__
#include <signal.h>

#pragma GCC visibility push(hidden)

/* Each is a signal handler that jumps to relay_signal(), with its own index added. */
extern const char arch_relay_stubs[];
void relay_signal(int number, siginfo_t *info, void *context, unsigned index);

/* Where a handler that libc has not installed returns to. */
void arch_return_from_signal(void);

void arch_call_on_stack(const siginfo_t *info, const ucontext_t *context,
			void (*function)(const siginfo_t *, const ucontext_t *), char *top);

#pragma GCC visibility pop
#endif
