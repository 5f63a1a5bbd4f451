#include "collector/report/columns.h"

#include "collector/base/text.h"
#include "collector/report/rows.h"

unsigned columns_figure_width(const struct profile *profile, enum metric metric)
{
	struct figure total = units_format(metrics[metric].unit, profile->total.of[metric]);

	return COLUMN_GAP +
	       MAX(MAX(text_width(metrics[metric].name), text_width(total.text)), MIN_FIGURE_WIDTH);
}

static unsigned add_column(struct columns *columns, const struct profile *profile,
			   enum metric metric)
{
	columns->metrics[columns->count] = metric;
	return columns->widths[columns->count++] = columns_figure_width(profile, metric);
}

static bool goes_beside(enum metric metric, enum metric ranked)
{
	return metric != ranked && (!metric_is_of_waits(metric) || metric_is_of_waits(ranked));
}

struct columns columns_choose(const struct page *page, const struct profile *profile,
			      unsigned reserved, bool (*has)(const struct profile *, enum metric))
{
	struct columns columns = { 0 };
	unsigned used =
		reserved + add_column(&columns, profile, profile->query->metric) + SHARE_WIDTH;

	for (unsigned rank = 1; rank < METRIC_COUNT; rank++)
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			if (metrics[metric].column_rank == rank &&
			    goes_beside(metric, profile->query->metric) && has(profile, metric) &&
			    used + columns_figure_width(profile, metric) <= page_room(page))
				used += add_column(&columns, profile, metric);
	return columns;
}

void columns_put_titles(struct page *page, const struct columns *columns)
{
	for (unsigned i = 0; i < columns->count; i++) {
		page_right(page, STYLE_DIM, columns->widths[i], metrics[columns->metrics[i]].name);
		page_pad(page, page->column + (i == 0 ? SHARE_WIDTH : 0));
		if (i == 0 && columns->error_width)
			page_right(page, STYLE_DIM, columns->error_width, "error");
	}
}

void columns_put_cost(struct page *page, const struct columns *columns, unsigned column,
		      const struct costs *costs, int64_t whole)
{
	enum metric metric = columns->metrics[column];

	page_right(page, STYLE_PLAIN, columns->widths[column],
		   costs ? units_format(metrics[metric].unit, costs->of[metric]).text : "?");
	if (column == 0)
		page_right(page, STYLE_DIM, SHARE_WIDTH,
			   costs ? units_share(costs->of[metric], whole).text : "");
}

void columns_put_heading(struct page *page, const char *title, unsigned count, unsigned limit,
			 const char *order)
{
	page_gap(page);
	page_title(page, STYLE_HEADING, title);
	if (!count)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "none with any %s", order);
	else if (rows_within(count, limit) < count)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "the top %s of %s, by %s",
			  units_count(limit).text, units_count(count).text, order);
	else
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "by %s", order);
	page_end_line(page);
}

void columns_put_last_title(struct page *page, const char *title)
{
	page_printf(page, STYLE_DIM, "  %s", title);
	page_end_line(page);
}
