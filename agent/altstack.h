/*
 * A tick may find its thread on a stack with no room for the kernel's signal frame, so each thread
 * has a tick stack. It is the thread's alternate stack, unseen by the host, unless the host has set
 * one of its own: then that holds the frame, and the tick stack only the walk.
 */
#pragma once

#include "agent/timer.h"

/* The host's SA_ONSTACK handlers end up here too, on a thread that it has given no stack. */
#define TICK_STACK_SIZE ((size_t)128 << 10)

static inline bool altstack_holds(const struct timer *timer, const void *address)
{
	return timer->tick_stack &&
	       (uintptr_t)address - (uintptr_t)timer->tick_stack < TICK_STACK_SIZE;
}

/* Sees to it that the calling thread has an alternate stack. Returns HOLD_UNFIT_STACK, or 0. */
uint64_t altstack_provide(struct timer *timer);

typedef int altstack_setter(const stack_t *new, stack_t *old);

/* The host's sigaltstack(). */
int altstack_change(altstack_setter *set, const stack_t *new, stack_t *old);
