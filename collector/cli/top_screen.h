/* `prof top` on a terminal: its keys, and what they have chosen. */
#pragma once

#include "collector/analysis/live_table.h"
#include "collector/cli/top_feed.h"

/* Returns when the user leaves or the target ends. `feed` has been refreshed once. */
bool top_screen_run(struct top_feed *feed, struct live_query *query, const char *color,
		    GError **error);
