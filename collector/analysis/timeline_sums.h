/* The selected items of the timeline, added up by name. markers.h has the markers. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/capture/items.h"

/*
 * All items of one kind and name; for tracks, on one track; for counters, in one process. An item
 * that reaches into the window counts whole, but in `total_ns` and `self_ns`.
 */
struct item_sum {
	enum item_kind kind;
	const char *name;
	const char *track; /* or NULL */
	uint32_t process;  /* of a counter */
	int64_t count;	   /* for flows, of those that went from begin to end */
	int64_t begun;	   /* flows */
	int64_t unfinished, unaligned;
	int64_t total_ns; /* a zone inside another of its name adds nothing */
	int64_t self_ns;
	int64_t whole_ns;	   /* the plain sum of their lengths */
	int64_t tallied;	   /* the part of `count` from before the kept history */
	int64_t median_ns, p99_ns; /* of the others, if has_percentiles() */
	/* The longest; for a flow, from its begin. Of a counter, the last. */
	struct capture_item worst;
	int64_t values, value_sum; /* how many zones had a value, and their sum */
	double lowest, highest;	   /* of a counter; NAN if it never was a number */
	struct costs *inside;	   /* of zones, for the metrics that zone_has() */
};

struct timeline_sums {
	/* Of struct item_sum. Counters are in order of name, the rest of total. */
	GPtrArray *by_kind[ITEM_KINDS];
};

/* They are worked out at the first call, and belong to the profile. */
const struct timeline_sums *timeline_sums_of(const struct profile *profile);
void timeline_sums_free(struct timeline_sums *sums);

/* A tally counts only if all of it is in the window. */
bool tally_is_selected(const struct selection *selection, const struct capture_tally *tally);

static inline int64_t item_length_ns(const struct capture_item *item)
{
	return length_between(item->start_ns, item->end_ns);
}

static inline bool has_percentiles(const struct item_sum *sum)
{
	return sum->count > sum->tallied;
}

static inline bool zone_has(const struct profile *profile, enum metric metric)
{
	return (metrics[metric].source == METRIC_SOURCE_HEAP || metric_is_sampled(metric)) &&
	       profile_has(profile, metric);
}

static inline double frames_per_second(const struct item_sum *sum)
{
	return (double)sum->count * 1e9 / (double)MAX(sum->whole_ns, 1);
}
