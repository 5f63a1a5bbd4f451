/* What the summary says of the heap. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/findings.h"

/* Adds a sentence on who allocates and who holds to the line, or on why that is unknown. */
void heap_findings_put_headline(struct page *page, const struct profile *profile);

/* The sections on the heap that have something to say. */
void heap_findings_put(struct page *page, const struct profile *profile, enum detail detail);
