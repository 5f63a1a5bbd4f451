/* What the scans for leaks found, for people. */
#pragma once

#include "collector/report/findings.h"

/* The summary's section, if leaks were sought. */
void leak_findings_put(struct page *page, const struct profile *profile, enum detail detail);

/* Each leaking site with its callers, the suppressions, and the programs that were not scanned. */
void leak_findings_put_table(struct page *page, const struct profile *profile, unsigned limit);

/* Whether the table has more to say than the summary. */
bool leak_findings_matter(const struct profile *profile);
