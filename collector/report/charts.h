/* Charts drawn in text. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* Allocations by their size. */
void charts_put_sizes(struct page *page, const struct profile *profile);

/* The selected heap over the window. */
void charts_put_timeline(struct page *page, const struct profile *profile);

/* Resident memory over the window. */
void charts_put_rss(struct page *page, const struct profile *profile);

/* The samples of activity_metric() over the window. That metric must have been measured. */
void charts_put_activity(struct page *page, const struct profile *profile);
