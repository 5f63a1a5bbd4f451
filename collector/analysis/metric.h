/* The one table of metrics. Reports walk it and name a metric only where they explain it. */
#pragma once

#include <glib.h>

#include "collector/base/cost.h"
#include "collector/base/units.h"

enum metric {
	METRIC_ALLOCS,
	METRIC_ALLOC_BYTES,
	METRIC_TEMP_ALLOCS,
	METRIC_PEAK_BYTES,
	METRIC_LIVE_ALLOCS,
	METRIC_LIVE_BYTES,
	METRIC_LEAKED_ALLOCS,
	METRIC_LEAKED_BYTES,
	METRIC_MAPPED_BYTES,
	METRIC_RESIDENT_BYTES,
	METRIC_CPU,
	METRIC_WAIT,
	METRIC_WALL,
	METRIC_LOCK_WAIT,
	METRIC_LOCK_HOLD,
	METRIC_CYCLES,
	METRIC_INSTRUCTIONS,
	METRIC_CACHE_MISSES,
	METRIC_BRANCH_MISSES,
	METRIC_PAGE_FAULTS,
	METRIC_COUNT
};

/* The records that a metric is computed from. */
enum metric_source {
	METRIC_SOURCE_HEAP,
	METRIC_SOURCE_SNAPSHOTS,
	METRIC_SOURCE_LEAKS,
	METRIC_SOURCE_SAMPLES,
	METRIC_SOURCE_WAITS, /* `wall` takes the samples of `cpu` too */
	METRIC_SOURCE_LOCKS,
};

/* The time that a metric describes. */
enum metric_moment { METRIC_OVER_WINDOW, METRIC_AT_PEAK, METRIC_AT_END, METRIC_AT_EXIT };

struct metric_info {
	const char *name;
	const char *help;
	enum unit unit;
	enum metric_source source;
	enum metric_moment moment;
	/* Tables that rank by another metric add a column for this one, 1 first, as room allows. */
	unsigned column_rank;
	bool on_request; /* only `--event` records it, so few captures have it */
};

extern const struct metric_info metrics[METRIC_COUNT];

static inline bool metric_is_of_cpu(enum metric metric)
{
	return metrics[metric].source == METRIC_SOURCE_SAMPLES;
}

static inline bool metric_is_of_waits(enum metric metric)
{
	return metrics[metric].source == METRIC_SOURCE_WAITS ||
	       metrics[metric].source == METRIC_SOURCE_LOCKS;
}

/* Whether it comes from an event, so that its times are exact and its stacks end where code was. */
static inline bool metric_is_sampled(enum metric metric)
{
	return metric_is_of_cpu(metric) || metric_is_of_waits(metric);
}

/* Whether it is known only of the memory that pools are made of. */
static inline bool metric_is_beneath_pools(enum metric metric)
{
	return metrics[metric].source != METRIC_SOURCE_HEAP && !metric_is_sampled(metric);
}

bool metric_parse(const char *name, enum metric *metric, GError **error);

/* A value for each metric. */
struct costs {
	int64_t of[METRIC_COUNT];
};

static inline void costs_add(struct costs *restrict sum, const struct costs *restrict more)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		cost_add(&sum->of[metric], more->of[metric]);
}
