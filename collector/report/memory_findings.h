/* What the summary and the tables say of resident memory. Each `split` may be NULL. */
#pragma once

#include "collector/analysis/memory_split.h"
#include "collector/report/findings.h"

/* A sentence if the memory is large and not what the heap's figures suggest; otherwise NULL. */
const char *memory_findings_remark(const struct memory_split *split);

/* The summary's section. */
void memory_findings_put(struct page *page, const struct profile *profile,
			 const struct memory_split *split, enum detail detail);

/* Every part, each with up to `limit` of its sites, or all for 0. There must be a snapshot. */
void memory_findings_put_table(struct page *page, const struct profile *profile, unsigned limit);

/* Whether that table has enough to say to be printed unasked. */
bool memory_findings_matter(const struct memory_split *split);
