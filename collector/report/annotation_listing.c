#include "collector/report/annotation_listing.h"

#include "collector/base/text.h"
#include "collector/report/fitting.h"
#include "collector/report/labels.h"

enum {
	SHARE_WIDTH = 5,
	MEASURE_WIDTH = 8, /* as in `1.50 MiB` */
	GAP = 2,
	MIN_HOT_ROWS = 5, /* however flat the function is */
	MAX_HOT_ROWS = 16,
	HOT_PERCENT = 1,
	HOTTEST_PERCENT = 10,
	MAX_CALLEES = 3,
	MIN_FOLDED_ROWS = 3,
};

static enum unit unit_of(const struct listing *listing)
{
	return metrics[listing->annotation->profile->query->metric].unit;
}

static int64_t percent_of_whole(const struct listing *listing, int percent)
{
	return MAX(listing->annotation->costs.whole.total / (100 / percent), 1);
}

/* Counted from 1; 0 past the end. */
static int64_t cost_of_rank(const GPtrArray *ranked, guint rank)
{
	return rank && rank <= ranked->len ?
		       ((const struct tally *)ranked->pdata[rank - 1])->total :
		       0;
}

struct listing listing_new(struct page *page, const struct annotation *annotation,
			   GHashTable *tallies, bool shows_all)
{
	struct listing listing = { .page = page, .annotation = annotation, .shows_all = shows_all };
	g_autoptr(GPtrArray) ranked = tally_rank(tallies);

	listing.least_hot =
		CLAMP(percent_of_whole(&listing, HOT_PERCENT), cost_of_rank(ranked, MAX_HOT_ROWS),
		      cost_of_rank(ranked, MIN(ranked->len, MIN_HOT_ROWS)));
	listing.figure_width = unit_of(&listing) != UNIT_COUNT ?
				       MEASURE_WIDTH :
				       MAX(strlen("calls"),
					   strlen(units_count(annotation->costs.whole.total).text));
	return listing;
}

unsigned listing_margin(const struct listing *listing)
{
	return SHARE_WIDTH + 2 * (GAP + listing->figure_width) + GAP;
}

static void put_columns(struct listing *listing, enum style share_style, enum style style,
			const char *share, const char *self, const char *calls)
{
	page_right(listing->page, share_style, SHARE_WIDTH, share);
	page_right(listing->page, style, GAP + listing->figure_width, self);
	page_right(listing->page, style, GAP + listing->figure_width, calls);
	page_pad(listing->page, listing->page->column + GAP);
}

void listing_put_titles(struct listing *listing)
{
	page_gap(listing->page);
	put_columns(listing, STYLE_DIM, STYLE_DIM, "share", "self", "calls");
}

static struct figure figure_or_blank(const struct listing *listing, int64_t value)
{
	return value ? units_format(unit_of(listing), value) : (struct figure){ "" };
}

void listing_put_figures(struct listing *listing, const struct tally *tally)
{
	int64_t whole = listing->annotation->costs.whole.total;
	enum style style = tally->total >= percent_of_whole(listing, HOTTEST_PERCENT) ?
				   STYLE_WARNING :
			   tally->total >= percent_of_whole(listing, HOT_PERCENT) ? STYLE_BAR :
										    STYLE_DIM;

	put_columns(listing, style, STYLE_PLAIN,
		    tally->total ? units_share(tally->total, whole).text : "",
		    figure_or_blank(listing, tally->self).text,
		    figure_or_blank(listing, cost_difference(tally->total, tally->self)).text);
}

bool listing_is_hot(const struct listing *listing, const struct tally *tally)
{
	return tally->total && (listing->shows_all || tally->total >= listing->least_hot);
}

void listing_put_callees(struct listing *listing, const struct tally *tally, unsigned column)
{
	struct page *page = listing->page;
	g_autoptr(GPtrArray) callees = tally_rank(tally->callees);

	for (guint i = 0; i < callees->len && (i < MAX_CALLEES || listing->shows_all); i++) {
		const struct tally *callee = callees->pdata[i];

		if (!listing_is_hot(listing, callee))
			break;
		page_pad(page, column);
		page_printf(page, STYLE_DIM, "%s %s in %s", page->terminal.utf8 ? "↳" : "->",
			    units_format(unit_of(listing), callee->total).text,
			    callee_is_inlined(callee) ? "inlined " : "");
		fitting_put_name(page, STYLE_PLACE,
				 label_function(listing->annotation->profile->capture,
						callee_function(callee)));
		page_end_line(page);
	}
}

static bool *choose_rows(const struct listing *listing, const struct listing_rows *rows)
{
	guint count = rows->tallies->len;
	bool *shown = g_new0(bool, count);

	for (guint i = 0; i < count; i++) {
		if (listing->shows_all || count <= rows->max_unfolded)
			shown[i] = true;
		else if (listing_is_hot(listing, rows->tallies->pdata[i]))
			for (guint j = i - MIN(i, rows->context);
			     j < count && j <= i + rows->context; j++)
				shown[j] = true;
	}
	return shown;
}

void listing_put_fold(struct listing *listing, const GPtrArray *tallies, guint first, guint end,
		      const char *singular, const char *plural)
{
	struct page *page = listing->page;
	struct tally sum = { 0 };

	for (guint i = first; i < end; i++) {
		const struct tally *tally = tallies->pdata[i];

		cost_add(&sum.self, tally->self);
		cost_add(&sum.total, tally->total);
	}
	listing_put_figures(listing, &sum);
	page_printf(page, STYLE_DIM, "%s %s", text_ellipsis(page->terminal.utf8),
		    units_counted(end - first, singular, plural).text);
	page_end_line(page);
	listing->has_folded = true;
}

void listing_put_rows(struct listing *listing, const struct listing_rows *rows)
{
	g_autofree bool *shown = choose_rows(listing, rows);
	bool follows = false;

	for (guint i = 0; i < rows->tallies->len;) {
		guint end = i;

		while (end < rows->tallies->len && !shown[end])
			end++;
		if (end - i >= MIN_FOLDED_ROWS) {
			listing_put_fold(listing, rows->tallies, i, end, rows->singular,
					 rows->plural);
			i = end;
			follows = false;
		} else {
			rows->put(listing, rows->data, i++, follows);
			follows = true;
		}
	}
}
