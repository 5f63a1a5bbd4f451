/* The layout that the ranked tables share: a heading, columns of costs, and a name at the end. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

enum {
	SHARE_WIDTH = 5,
	MIN_FIGURE_WIDTH = 8, /* 1023 KiB */
	COLUMN_GAP = 2,
	NAME_WIDTH = 52, /* extra columns give way until names have this much */
};

/* The ranked metric, then others while there is room. */
struct columns {
	unsigned count;
	enum metric metrics[METRIC_COUNT];
	unsigned widths[METRIC_COUNT];
	unsigned error_width; /* of a column after the first's share, or 0 */
};

/* Leaves `reserved` columns of the page to the caller, and takes only metrics that `has` allows. */
struct columns columns_choose(const struct page *page, const struct profile *profile,
			      unsigned reserved, bool (*has)(const struct profile *, enum metric));
unsigned columns_figure_width(const struct profile *profile, enum metric metric);

/* For a table of `count` rows, ranked by `order`. */
void columns_put_heading(struct page *page, const char *title, unsigned count, unsigned limit,
			 const char *order);
void columns_put_titles(struct page *page, const struct columns *columns);
/* Ends the line. */
void columns_put_last_title(struct page *page, const char *title);
/* `costs` is NULL where they are unknown. `whole` is 0 where a share would mean nothing. */
void columns_put_cost(struct page *page, const struct columns *columns, unsigned column,
		      const struct costs *costs, int64_t whole);
