/* Keeps `prof top` up to date with a collector, by fetching what its captures have gained. */
#pragma once

#include "collector/analysis/live_tree.h"
#include "collector/cli/control_client.h"

struct top_feed {
	struct control_target *target;
	uint64_t interval_ns;
	bool shows_progress;

	char *tree_id;	   /* empty for all of a profd */
	GHashTable *by_id; /* all trees that are followed */
	GPtrArray *trees;  /* of struct live_tree: those that can be shown */
	char *subject, *facts;
	char *problem;	  /* why some cannot, or NULL */
	bool has_ended;	  /* the target is over */
	bool lacks_rates; /* every tree is too young to have any */
};

/* The fields above the gap are the caller's to fill. Fails if nothing can be shown any more. */
bool top_feed_refresh(struct top_feed *feed, GError **error);
void top_feed_clear(struct top_feed *feed);

typedef struct top_feed top_feed;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(top_feed, top_feed_clear)
