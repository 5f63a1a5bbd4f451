/* What the summary says of CPU time and of the other sampled events. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* Adds a sentence on where the CPU time went to the line, if there is enough to go by. */
void sampled_findings_put_headline(struct page *page, const struct profile *profile);

/* A section for each sampled metric that was measured. */
void sampled_findings_put(struct page *page, const struct profile *profile);

/* Below a ranking of code: the part of the metric's total that has no stack, if there is any. */
void sampled_findings_put_rest(struct page *page, const struct profile *profile,
			       enum metric metric);
