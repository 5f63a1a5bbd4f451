/* What the books need to know of pauses. Events come in order, so the latest one is enough. */
#pragma once

#include "collector/capture/records.h"

struct pause_state {
	uint32_t turns;		     /* those that have been applied: odd during a pause */
	uint32_t polled_turns;	     /* the header's, a round ago */
	bool began_late;	     /* the first process ran before the recording did */
	struct capture_pause latest; /* all zero if there has been none */
	uint32_t index;		     /* of that, in the capture */
};

static inline bool pause_is_on(const struct pause_state *state)
{
	return state->turns % 2;
}

static inline bool pause_covers(const struct pause_state *state, uint64_t time_ns)
{
	return time_ns >= state->latest.start_ns &&
	       (pause_is_on(state) || time_ns < state->latest.end_ns);
}

/* Whether any time from `time_ns` up to now was paused. */
static inline bool pause_since(const struct pause_state *state, uint64_t time_ns)
{
	return pause_is_on(state) || time_ns < state->latest.end_ns;
}
