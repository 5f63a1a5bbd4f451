/* One running tree as `prof top` knows it: its heap now, and its rates of a moment ago. */
#pragma once

#include "collector/capture/follower.h"

enum live_metric { LIVE_CPU, LIVE_ALLOCS, LIVE_ALLOC_BYTES, LIVE_HEAP, LIVE_WAIT, LIVE_METRICS };

/* Bytes for the heap, or else an amount in each recorded second. An account may have several. */
struct live_cost {
	uint32_t account;
	enum live_metric metric;
	double value;
};

struct live_tree;

/* Rates are taken from one live_tree_settle() to the next, and at first over `interval_ns`. */
struct live_tree *live_tree_new(uint64_t interval_ns);
void live_tree_free(struct live_tree *tree);

/* The next bytes of its capture. `age_ns` is that of the run, which may be older than the file. */
bool live_tree_feed(struct live_tree *tree, const void *bytes, size_t size, uint64_t age_ns,
		    GError **error);
/* Brings the costs up to what was fed. If that has no more time, the rates stay. */
void live_tree_settle(struct live_tree *tree);

const struct capture *live_tree_capture(const struct live_tree *tree);
/* Of struct live_cost. */
const GArray *live_tree_costs(const struct live_tree *tree);
bool live_tree_has_rates(const struct live_tree *tree);
bool live_tree_is_paused(const struct live_tree *tree);

/* A bit for each metric that is known of the image, or of the tree for image 0. */
unsigned live_tree_measured(const struct live_tree *tree, uint32_t image);
