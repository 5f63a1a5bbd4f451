/*
 * A tick may find its thread on a stack with no room for the kernel's signal frame, so each thread
 * has a tick stack. It is the thread's alternate stack, unseen by the host, unless the host has set
 * one of its own: then that holds the frame, and the tick stack only the walk.
 */
#pragma once

#include "agent/timer.h"

static inline bool altstack_holds(const struct timer *timer, const void *address)
{
	return timer->tick_stack &&
	       (uintptr_t)address - (uintptr_t)timer->tick_stack < timer->tick_stack_size;
}

/* For a new thread. One that was left by a thread which has ended serves, if it is large enough. */
void altstack_allocate(struct timer *timer);

/* Sees to it that the calling thread has an alternate stack. Returns HOLD_UNFIT_STACK, or 0. */
uint64_t altstack_provide(struct timer *timer);

typedef int altstack_setter(const stack_t *new, stack_t *old);

/* The host's sigaltstack(). */
int altstack_change(altstack_setter *set, const stack_t *new, stack_t *old);
