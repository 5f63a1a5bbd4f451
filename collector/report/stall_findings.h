/* What the summary says of a program that hung. `stalls` is what stalls_find() returns. */
#pragma once

#include "collector/analysis/stalls.h"
#include "collector/report/page.h"

bool stall_findings_matter(const GArray *stalls);

/* Puts the sentence for a deadlock or an abandoned lock, and returns whether there is one. */
bool stall_findings_put_headline(struct page *page, const struct profile *profile,
				 const GArray *stalls);

/* The stuck threads, or with `everything` all that were asleep. A `limit` of 0 shows every row. */
void stall_findings_put(struct page *page, const struct profile *profile, const GArray *stalls,
			bool everything, unsigned limit);
