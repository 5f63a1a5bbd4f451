#include "collector/report/top_page.h"

#include <math.h>

#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/base/units.h"
#include "collector/report/fitting.h"

enum { NAME_WIDTH_MIN = 26, GAP = 2 };

const struct live_column live_columns[LIVE_METRICS] = {
	[LIVE_CPU] = { "cpu", "CPU", 'c', 7 },
	[LIVE_ALLOCS] = { "allocs", "ALLOCS/S", 'a', 12 },
	[LIVE_ALLOC_BYTES] = { "alloc-bytes", "BYTES/S", 'b', 10 },
	[LIVE_HEAP] = { "live-bytes", "LIVE HEAP", 'm', 12 },
	[LIVE_WAIT] = { "wait", "WAIT", 'w', 8 },
};

/* What is not zero never shows as that. */
static struct figure format_value(enum live_metric metric, double value)
{
	struct figure figure;
	double percent = value / 1e7;

	if (metric == LIVE_ALLOCS && value > 0 && value < 1)
		return (struct figure){ "<1" };
	if (metric != LIVE_CPU && metric != LIVE_WAIT)
		return units_format(metric == LIVE_ALLOCS ? UNIT_COUNT : UNIT_BYTES,
				    llround(value > 0 ? CLAMP(value, 1, 1e18) : 0));
	if (value > 0 && percent < 0.1)
		return (struct figure){ "<0.1%" };
	g_snprintf(figure.text, sizeof(figure.text), "%.*f%%", value > 0 && percent < 999.5,
		   percent);
	return figure;
}

static struct figure format_figure(const struct live_figures *figures, enum live_metric metric)
{
	return figures->measured & 1u << metric ? format_value(metric, figures->of[metric]) :
						  (struct figure){ "-" };
}

static void put_title(struct page *page, const struct top_frame *frame)
{
	g_autofree char *subject = text_escape(frame->subject, page->terminal.utf8);
	unsigned room = page_room(page), taken = text_width(frame->facts) + GAP;
	g_autofree char *fitted = text_fit(subject, MAX(room - MIN(room, taken), room / 2),
					   TEXT_KEEP_START, page->terminal.utf8);

	page_put(page, STYLE_BOLD, fitted);
	page_pad(page, page->column + GAP);
	fitting_put_text(page, STYLE_PLAIN, frame->facts);
	page_end_line(page);
}

static void put_totals(struct page *page, const struct live_table *table)
{
	const struct live_figures *total = &table->total;
	const char *about = table->is_estimated && total->measured & 1u << LIVE_HEAP ? "~" : "";
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "cpu %s  allocs %s%s", format_figure(total, LIVE_CPU).text, about,
			format_figure(total, LIVE_ALLOCS).text);
	if (total->measured & 1u << LIVE_ALLOCS)
		g_string_append_printf(text, "/s, %s/s",
				       format_figure(total, LIVE_ALLOC_BYTES).text);
	g_string_append_printf(text, "  live heap %s%s  wait %s", about,
			       format_figure(total, LIVE_HEAP).text,
			       format_figure(total, LIVE_WAIT).text);
	if (table->idle_wait > 0)
		g_string_append_printf(text, " + %s idle",
				       format_value(LIVE_WAIT, table->idle_wait).text);
	fitting_put_text(page, STYLE_PLAIN, text->str);
	page_end_line(page);
}

static void put_context(struct page *page, const struct top_frame *frame)
{
	const struct live_query *query = frame->query;
	g_autoptr(GString) text = g_string_new(NULL);

	if (frame->problem)
		g_string_append_printf(text, "%s. ", frame->problem);
	if (frame->table->paused_count == 1 && frame->table->tree_count == 1)
		g_string_append(text, "Recording is paused. ");
	else if (frame->table->paused_count)
		g_string_append_printf(text, "Recording is paused in %u of %u trees. ",
				       frame->table->paused_count, frame->table->tree_count);
	if (query->pid)
		g_string_append_printf(text, "Only pid %u. ", query->pid);
	if (*query->filter)
		g_string_append_printf(text, "Names with \"%s\". ", query->filter);
	if (query->with_callees && !query->by_process)
		g_string_append(text, "With callees. ");
	if (query->unfolded && !query->by_process)
		g_string_append(text, "Unfolded. ");
	if (query->with_idle)
		g_string_append(text, "With idle waits. ");
	for (guint i = 0; !query->by_process && i < query->callees->len; i++) {
		g_autofree char *name = name_shorten(live_key_name(query->callees->pdata[i]));

		g_string_append_printf(text, i ? " < %s" : "Callers of %s", name);
	}
	if (frame->table->is_estimated && !query->callees->len)
		g_string_append(text, "Heap figures are estimates from samples.");
	/* The latest caller is what the rows are about. */
	if (query->callees->len)
		fitting_put_path(page, STYLE_WARNING, text->str);
	else
		fitting_put_text(page, STYLE_WARNING, g_strchomp(text->str));
	page_end_line(page);
}

/* A bit for each column that there is room for. */
static unsigned choose_columns(const struct page *page, enum live_metric sort)
{
	static const enum live_metric preferred[] = { LIVE_CPU, LIVE_HEAP, LIVE_ALLOCS, LIVE_WAIT,
						      LIVE_ALLOC_BYTES };
	unsigned chosen = 1u << sort, width = NAME_WIDTH_MIN + live_columns[sort].width;

	for (size_t i = 0; i < G_N_ELEMENTS(preferred); i++) {
		unsigned more = live_columns[preferred[i]].width;

		if (preferred[i] != sort && width + more <= page->terminal.width) {
			chosen |= 1u << preferred[i];
			width += more;
		}
	}
	return chosen;
}

static void put_titles(struct page *page, const struct live_query *query, unsigned columns)
{
	for (enum live_metric metric = 0; metric < LIVE_METRICS; metric++) {
		const char *mark = metric != query->sort ? "" : page->terminal.utf8 ? "▾" : "*";
		g_autofree char *title = g_strconcat(mark, live_columns[metric].title, NULL);

		if (columns & 1u << metric)
			page_right(page, STYLE_HEADING, live_columns[metric].width, title);
	}
	page_pad(page, page->column + GAP);
	page_put(page, STYLE_HEADING,
		 query->by_process   ? "PROCESS" :
		 query->callees->len ? "CALLER" :
				       "FUNCTION");
	page_end_line(page);
}

static void put_row(struct page *page, const struct live_row *row, unsigned columns)
{
	g_autofree char *place = g_strdup_printf("(%s)", row->place);

	for (enum live_metric metric = 0; metric < LIVE_METRICS; metric++)
		if (columns & 1u << metric)
			page_right(page, row->figures.of[metric] > 0 ? STYLE_PLAIN : STYLE_DIM,
				   live_columns[metric].width,
				   format_figure(&row->figures, metric).text);
	page_pad(page, page->column + GAP);
	if (row->pid) {
		page_printf(page, STYLE_PLACE, "%u ", row->pid);
		fitting_put_text(page, STYLE_PLAIN, row->name);
		return;
	}
	fitting_put_name(page, STYLE_PLAIN, row->name);
	if (*row->place && fitting_text_width(page, place) < page_room(page))
		page_printf(page, STYLE_PLACE, " %s", place);
}

/* In reverse video, which any colour would end. */
static void put_selected_row(struct page *page, const struct live_row *row, unsigned columns)
{
	bool color = page->terminal.color;

	page->terminal.color = false;
	g_string_append(page->text, "\033[7m");
	put_row(page, row, columns);
	page_pad(page, page->terminal.width);
	g_string_append(page->text, "\033[m");
	page->terminal.color = color;
}

void top_put_frame(struct page *page, const struct top_frame *frame)
{
	const GPtrArray *rows = frame->table->rows;
	unsigned columns = choose_columns(page, frame->query->sort);

	put_title(page, frame);
	put_totals(page, frame->table);
	put_context(page, frame);
	put_titles(page, frame->query, columns);
	for (guint i = frame->first_row; i < rows->len && i - frame->first_row < frame->row_count;
	     i++) {
		if ((int)i == frame->selected_row)
			put_selected_row(page, rows->pdata[i], columns);
		else
			put_row(page, rows->pdata[i], columns);
		page_end_line(page);
	}
}
