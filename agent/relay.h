/*
 * Relay: stands in for a signal handler of the host's while the timer samples. The kernel changes
 * the mask and the stack around a handler, and the timer has to follow.
 */
#pragma once

#include "agent/timer.h"

struct relayed {
	sighandler_t handler;
	uint64_t added_mask; /* blocked on entry, beyond what the host asked for */
};

/* What to install in place of the host's handler. That is the handler itself if it needs none. */
struct relayed relay_wrap(int number, sighandler_t handler, int flags, uint64_t mask);

/* What the host installed, given what the kernel has. */
struct relayed relay_unwrap(sighandler_t installed);

bool relay_starts_at(uintptr_t address);
