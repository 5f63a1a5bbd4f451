/* The text of `prof report`: which sections it has, and their order. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

struct sections {
	gboolean summary, stalls, items[ITEM_KINDS], leaks, waits, locks, memory;
	gboolean cpu_functions; /* beside the tables of a heap metric */
	gboolean sites, functions, tests, pools, processes, threads;
	gboolean sizes, timeline, growth, rss, activity, coverage;
};

struct report_request {
	struct sections named;
	bool is_default; /* no section or tree was named, so those are shown that have something to
			    say */
	bool has_metric, has_trees; /* as named by the user */
	unsigned table_rows;
	bool by_total;
	const GPtrArray *outlines;
};

/* Asking for what was not measured is an error. */
bool sections_require(const struct profile *profile, const struct report_request *request,
		      GError **error);
void sections_put(struct page *page, const struct profile *profile,
		  const struct report_request *request);
