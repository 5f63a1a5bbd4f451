/* Says which of a test's sites have grown, though a baseline has no lines and code gets renamed. */
#pragma once

#include "collector/analysis/gate/baseline.h"

struct site_change {
	const struct test_site *site; /* as it is now */
	int64_t before, now;
	int64_t blocks;	     /* those whose bytes the metric sums, or else all */
	bool has_same_count; /* of them as before, so only their sizes have changed */
	/* Another line of the function with the same figures, which may be the new one; or 0. */
	uint32_t twin_line;
};

/*
 * Of struct site_change: the sites with more of the metric than before, largest growth first.
 * Without `before`, all that have any. A line that several functions call is listed once.
 */
GArray *site_changes_find(const struct baseline_test *before, const struct outcome *now,
			  enum metric metric);

/* How much more the sites of the system have than before. It may be negative. */
int64_t site_changes_of_system(const struct baseline_test *before, const struct outcome *now,
			       enum metric metric);
