/*
 * Who has which signal. The timer has those of its signals that the host leaves at their default
 * action, and gives one up as soon as the host handles or ignores it.
 */
#pragma once

#include "agent/relay.h"

/* For a new image that samples by timer. */
void signals_init(void);

struct signal_change {
	struct relayed action; /* to be installed */
	bool is_locked;
	uint64_t saved_mask;
};

/* These two go around each call by which the host sets a signal's action. */
struct signal_change signals_begin_change(int number, sighandler_t handler, int flags,
					  uint64_t mask);
void signals_end_change(const struct signal_change *change);

/* For a thread that blocks SIGURG alone, as one does that reads it from a signalfd. */
void signals_take_spare(void);

/* Turns an action that the kernel has reported into the one that the host has set. */
void signals_restore_action(int number, struct sigaction *action);

/* Whether this signal has interrupted the start of a tick's handler. */
bool signals_is_in_tick(int number, const ucontext_t *context);
