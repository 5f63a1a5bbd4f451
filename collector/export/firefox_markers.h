/* The markers of a Firefox profile: the timeline's items, waits, and readings of RSS. */
#pragma once

#include "collector/export/firefox_tables.h"
#include "collector/export/lanes.h"

/* What one thread's markers are made of. All zero for none. */
struct firefox_markers {
	const struct lane *lane;
	struct charge_run waits;
	const GArray *rss; /* of struct point */
};

/* Each writes a member that is not the first. */
void firefox_put_marker_schemas(FILE *out);
void firefox_put_markers(FILE *out, const struct stacks *stacks,
			 const struct firefox_strings *strings, struct firefox_markers markers);
