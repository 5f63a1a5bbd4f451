/* What a profile could not see. */
#pragma once

#include "collector/analysis/profile.h"

/* Why the capture is incomplete, as a clause, or NULL if it is complete. Free with g_free(). */
char *coverage_why_incomplete(const struct capture *capture);

/* Whether the capture goes on to the end of its run, and also starts with it. */
static inline bool coverage_has_end(const struct capture *capture)
{
	return capture->run->closed && !capture->run->running && !capture->run->interrupted;
}

static inline bool coverage_has_whole_run(const struct capture *capture)
{
	return coverage_has_end(capture) && !capture->run->period;
}

/* Why the profile lacks a metric that prof can record, as a clause. */
const char *coverage_why_not_measured(const struct profile *profile, enum metric metric);

/* The same where the snapshot of `resident-bytes` or `mapped-bytes` is missing or says nothing. */
const char *coverage_why_no_snapshot(const struct profile *profile, enum metric metric);

/* What is known to have kept the heap from being measured, or NULL if it was only not asked for. */
const char *coverage_heap_obstacle(const struct profile *profile);

/* Whether the gap concerns the whole run or a selected process. */
bool coverage_has_gap(const struct profile *profile, const struct capture_gap *gap);

/* Whether it can be why the hooks saw nothing. */
bool coverage_gap_bars_library(const struct capture_gap *gap);

/* Gaps with the same reason. */
struct gap_group {
	const char *reason;
	GArray *processes; /* of uint32_t; empty if it concerns the whole run */
};

/* Of struct gap_group: those of the whole run first, then the largest. */
GPtrArray *coverage_group_gaps(const struct profile *profile);

struct nameless_module {
	uint32_t module;
	double share; /* of the metric in which it is largest, from 0 to 1 */
};

/* Of struct nameless_module: those with call sites that have no name, largest share first. */
GArray *coverage_nameless_modules(const struct profile *profile);

/* Each share is of the sampled metric in which it is largest, from 0 to 1. */
struct unnamed_samples {
	double kernel_share;	/* in a kernel whose symbols were unreadable */
	double generated_share; /* outside every module */
};

struct unnamed_samples coverage_unnamed_samples(const struct profile *profile);
