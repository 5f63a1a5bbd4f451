#include "collector/report/findings.h"

#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/report/estimates.h"
#include "collector/report/labels.h"

enum { MAX_HEADLINE_NAME = 40, FIGURE_WIDTH = 13, SHARE_WIDTH = 6 };

void findings_put_name(struct page *page, const struct capture *capture, uint32_t function)
{
	g_autofree char *name = name_shorten(label_function(capture, function));
	g_autofree char *escaped = text_escape(name, page->terminal.utf8);
	g_autofree char *fitted =
		text_fit(escaped, MAX_HEADLINE_NAME, TEXT_KEEP_END, page->terminal.utf8);

	page->link.function = function;
	page_wrap(page, STYLE_BOLD, 0, "%s%s", page->column ? " " : "", fitted);
	page->link.function = 0;
}

struct figure findings_total(const struct profile *profile, enum metric metric)
{
	bool lacks_some = profile->samplings[metric].left_out ||
			  (metric == METRIC_CPU && profile->time == MEASURED_PARTLY);
	struct figure figure;

	g_snprintf(figure.text, sizeof(figure.text), "%s%s", lacks_some ? ">" : "",
		   units_format(metrics[metric].unit, profile->total.of[metric]).text);
	return figure;
}

void findings_begin_section(struct page *page, const struct profile *profile, enum metric metric,
			    const char *title)
{
	page_title(page, STYLE_HEADING, title);
	page_put(page, STYLE_BOLD, findings_total(profile, metric).text);
	estimates_put_total_error(page, profile, metric);
}

void findings_begin_row(struct page *page, const struct profile *profile, enum metric metric,
			int64_t cost)
{
	page_right(page, STYLE_PLAIN, FIGURE_WIDTH, units_format(metrics[metric].unit, cost).text);
	page_right(page, STYLE_DIM, SHARE_WIDTH, units_share(cost, profile->total.of[metric]).text);
	page_put(page, STYLE_PLAIN, "  ");
}

void findings_put_detail(struct page *page, const char *detail)
{
	if (text_width(detail) + 2 <= page_room(page))
		page_printf(page, STYLE_DIM, ", %s", detail);
}
