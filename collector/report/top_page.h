/* One frame of `prof top`. */
#pragma once

#include "collector/analysis/live_table.h"
#include "collector/report/page.h"

struct live_column {
	const char *name; /* for --sort */
	const char *title;
	char key;
	unsigned width;
};

extern const struct live_column live_columns[LIVE_METRICS];

struct top_frame {
	const char *subject, *facts; /* what is watched, and how that stands */
	const char *problem;	     /* or NULL */
	const struct live_query *query;
	const struct live_table *table;
	unsigned first_row, row_count;
	int selected_row; /* or -1 */
};

/* The lines above the rows. */
#define TOP_HEAD_LINES 4

void top_put_frame(struct page *page, const struct top_frame *frame);
