/* The rows of a timeline: the selected threads, and what the program has timed beside them. */
#pragma once

#include <stdio.h>

#include "collector/analysis/profile.h"
#include "collector/analysis/timeline.h"
#include "collector/export/charges.h"
#include "collector/export/item_list.h"

struct lane {
	uint32_t process; /* 0 for the one lane of what concerns the whole run */
	uint32_t thread;  /* its last entry; 0 for that lane, and for one of frames or of a track */
	/* No two lanes share a `tid`, nor two processes a `pid`. Some ids are made up for that. */
	uint32_t pid, tid;
	bool is_first; /* of its process, which is its main thread if that is selected */
	char *name, *process_name; /* not escaped */
	/* Zones, frames or a track's spans. They nest, and are in the order in which they began. */
	struct item_list slices;
	/* Markers, counters, flows and spans, and what found no room among the slices. */
	struct item_list others;

	uint64_t busy_until_ns;
};

/*
 * Of struct lane, process by process, with that of the whole run last. Items are cut to the window,
 * and a flow is an instant, marked as the first if the point before it is not selected.
 * `kinds` is as for timeline_begin().
 */
GPtrArray *lanes_new(const struct profile *profile, uint32_t kinds);

static inline bool lane_has_items(const struct lane *lane)
{
	return lane->slices.count || lane->others.count;
}

/* The whole run's lane has each pause in the recording, as a marker with a length. */
static inline bool item_is_pause(const struct capture_item *item)
{
	return item->kind == ITEM_MARKER && item->start_ns < item->end_ns;
}

/* `charges` are by thread. */
static inline struct charge_run lane_charges(const struct lane *lane, const struct charges *charges)
{
	return lane->thread || !lane->process ? charges_of_thread(charges, lane->thread) :
						(struct charge_run){ 0 };
}

/* The same for all points of a flow, and not for a later one that uses its name and id again. */
static inline uint64_t item_flow_key(const struct capture_item *item)
{
	const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);

	return ((item->id * odd ^ item->name) * odd ^ (item->end_ns - item->age_ns)) >> 1;
}

/* A word for the kind, such as `zone`. */
const char *item_kind_name(enum item_kind kind);

/* Any `text`, `value`, `id` and `ended`, as members of a JSON object that has `count` already. */
void item_put_details(FILE *out, const struct capture_item *item, size_t count);
