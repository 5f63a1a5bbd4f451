/*
 * Growth: the call sites whose live heap keeps rising. That finds leaks which are still reachable,
 * such as a cache without a bound, and needs no scan.
 */
#pragma once

#include "collector/analysis/profile.h"

/* A program's time in the window is cut into this many periods. */
#define GROWTH_PERIODS 12
/* Less time than this tells nothing of a trend. */
#define GROWTH_MIN_NS INT64_C(2000000000)
/* Nor do fewer periods, once those in one slice of the heap have been joined. */
#define GROWTH_MIN_PERIODS 6

struct heap_amount {
	int64_t bytes, blocks;
};

struct growth {
	struct site site;
	uint32_t image;
	/* The least that it held in each period, which short-lived blocks do not sway. */
	struct heap_amount floors[GROWTH_PERIODS];
	unsigned period_count; /* without one that a program's end has a part in */
	/* Since the first period, which is left out as the program's start. */
	struct heap_amount gain;
	int64_t span_ns;
};

/* Whether any selected program was followed for long enough. */
bool growth_is_knowable(const struct profile *profile);

/* Of struct growth, the fastest first. */
GArray *growth_rank(const struct profile *profile);

static inline double growth_bytes_per_second(const struct growth *growth)
{
	return (double)growth->gain.bytes * 1e9 / (double)growth->span_ns;
}
