/* Turns a tree's ticks into nanoseconds since its start. */
#pragma once

#include "protocol/tree.h"

struct clock {
	const struct tree_layout *layout;
	uint64_t start_ns;
	double ns_per_tick;
	uint64_t latest_ticks; /* that were read */
};

/* Chooses the tree's ticks, and notes them in `layout`, which must last. */
void clock_start(struct clock *clock, struct tree_layout *layout);

/* The ticks now. No later load is made before them. Each call refines the rate. */
uint64_t clock_read(struct clock *clock);

/* For a time that no event is ordered by. */
static inline uint64_t clock_now_ns(const struct clock *clock)
{
	return monotonic_ns() - clock->start_ns;
}

static inline uint64_t clock_to_ns(const struct clock *clock, uint64_t ticks)
{
	return (uint64_t)((double)ticks * clock->ns_per_tick);
}

static inline uint64_t clock_to_ticks(const struct clock *clock, uint64_t ns)
{
	return (uint64_t)((double)ns / clock->ns_per_tick);
}
