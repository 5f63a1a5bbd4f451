/* The columns of figures beside lines or instructions, and which rows are worth showing. */
#pragma once

#include "collector/analysis/annotation.h"
#include "collector/report/page.h"

struct listing {
	struct page *page;
	const struct annotation *annotation;
	bool shows_all;
	int64_t least_hot; /* a row with less is shown only near one that has as much */
	unsigned figure_width;
	bool has_folded;
};

/* `tallies` are all the rows with a cost. */
struct listing listing_new(struct page *page, const struct annotation *annotation,
			   GHashTable *tallies, bool shows_all);

/* The column where the text beside the figures starts. */
unsigned listing_margin(const struct listing *listing);

void listing_put_titles(struct listing *listing);
void listing_put_figures(struct listing *listing, const struct tally *tally);
/* The main callees, one to a line, from `column` on. */
void listing_put_callees(struct listing *listing, const struct tally *tally, unsigned column);
/* One line with the sum of rows that are left out. */
void listing_put_fold(struct listing *listing, const GPtrArray *tallies, guint first, guint end,
		      const char *singular, const char *plural);

struct listing_rows {
	GPtrArray *tallies; /* one for each row */
	const char *singular, *plural;
	unsigned context; /* the rows shown on each side of a hot one */
	unsigned max_unfolded;
	/* `follows` tells whether the row before was shown too. */
	void (*put)(struct listing *listing, const void *data, guint index, bool follows);
	const void *data;
};

bool listing_is_hot(const struct listing *listing, const struct tally *tally);

/* Shows the rows, and one line with the sum for each stretch that is left out. */
void listing_put_rows(struct listing *listing, const struct listing_rows *rows);
