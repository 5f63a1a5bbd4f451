/* From a SIGUSR1 on, a handler runs after each instruction, until it calls end_steps(). */
#pragma once

#include <ucontext.h>

#include "tests/e2e/host.h"

enum { TRAP_FLAG = 0x100 };

#ifdef __x86_64__
#define FLAGS(context) ((ucontext_t *)(context))->uc_mcontext.gregs[REG_EFL]
#else
#define FLAGS(context) *(skip("only x86-64 can step itself"), (long *)(context))
#endif

/* The stepped code clears it when it is through. */
static volatile sig_atomic_t is_stepping;

static void begin_steps(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	is_stepping = true;
	FLAGS(context) |= TRAP_FLAG;
}

static void end_steps(void *context)
{
	FLAGS(context) &= ~TRAP_FLAG;
}

static void handle_steps(void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction begin = { .sa_sigaction = begin_steps, .sa_flags = SA_SIGINFO };
	struct sigaction step = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO };

	CHECK(!sigaction(SIGUSR1, &begin, NULL) && !sigaction(SIGTRAP, &step, NULL));
}
