/* What the summary says of CPU time and of the other sampled events. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/findings.h"

/* Adds a sentence on where the CPU time went to the line, if there is enough to go by. */
void sampled_findings_put_headline(struct page *page, const struct profile *profile,
				   bool dominates);

/* A section for each sampled metric that was measured. */
void sampled_findings_put(struct page *page, const struct profile *profile, enum detail detail);

/* Below a ranking of code: the parts of the metric's total that it leaves out, if any. */
void sampled_findings_put_rest(struct page *page, const struct profile *profile,
			       enum metric metric);
/* Only the waits of idle threads, if they are hidden. */
void sampled_findings_put_idle(struct page *page, const struct profile *profile,
			       enum metric metric);
