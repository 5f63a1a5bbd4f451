/* What `prof diff` prints for people. A `limit` of 0 shows every row. */
#pragma once

#include "collector/analysis/diff.h"
#include "collector/report/page.h"

/* The two runs, and whatever makes them hard to compare. */
void diff_text_put_header(struct page *page, const struct profile *const profiles[DIFF_SIDES],
			  char *const paths[DIFF_SIDES]);
/* Every metric that either has, or the query's alone. */
void diff_text_put_totals(struct page *page, const struct profile *const profiles[DIFF_SIDES],
			  bool has_all);
/* The few functions that changed most, beyond the noise. Returns false if there are none. */
bool diff_text_put_glance(struct page *page, const struct diff *diff, unsigned limit);
void diff_text_put_functions(struct page *page, const struct diff *diff, unsigned limit,
			     bool by_total);
void diff_text_put_stacks(struct page *page, const struct diff *diff, unsigned limit);
