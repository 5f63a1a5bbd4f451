/* Turns a tick of the thread's CPU timer into a sample. */
#pragma once

#include <signal.h>

/* In the tick's handler, with every signal blocked. It needs next to none of the current stack. */
void sample_take(const siginfo_t *info, const ucontext_t *context);

/* Sends the time that was found to be the profiler's. The image may be about to end. */
void sample_flush(void);
