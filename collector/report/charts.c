#include "collector/report/charts.h"

#include <math.h>

#include "collector/base/text.h"

enum {
	LABEL_WIDTH = 16,
	SHARE_WIDTH = 5,
	MAX_BAR_WIDTH = 40,
	CHART_ROWS = 8,
	MAX_CHART_WIDTH = 100
};

/* Limits are round numbers, which need no decimals. */
static struct figure limit_text(uint64_t bytes)
{
	struct figure figure = units_bytes((int64_t)bytes);
	char *point = strchr(figure.text, '.');
	char *rest = point ? point + 1 + strspn(point + 1, "0") : NULL;

	if (rest && *rest == ' ')
		memmove(point, rest, strlen(rest) + 1);
	return figure;
}

void charts_put_sizes(struct page *page, const struct profile *profile)
{
	const int64_t *counts = profile->allocs_by_size;
	int64_t total = profile->total.of[METRIC_ALLOCS], highest = 0;
	unsigned first = CAPTURE_SIZE_CLASSES, last = 0;

	for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++) {
		if (counts[i]) {
			first = MIN(first, i);
			last = i;
			highest = MAX(highest, counts[i]);
		}
	}
	page_gap(page);
	page_title(page, STYLE_HEADING, "SIZES");
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
		  highest ? "allocations by the size requested" : "no allocations");
	page_end_line(page);
	for (unsigned i = first; i <= last; i++) {
		bool is_open = i == CAPTURE_SIZE_CLASSES - 1;
		g_autofree char *label =
			g_strdup_printf("%s %s", is_open ? "over" : "up to",
					limit_text(capture_size_limits[i - is_open]).text);

		page_right(page, STYLE_PLAIN, LABEL_WIDTH, label);
		page_right(page, STYLE_PLAIN, 2 + text_width(units_count(total).text),
			   units_count(counts[i]).text);
		page_right(page, STYLE_DIM, SHARE_WIDTH,
			   counts[i] ? units_share(counts[i], total).text : "");
		page_pad(page, page->column + 2);
		page_bar(page, MIN(page_room(page), MAX_BAR_WIDTH), counts[i], highest);
		page_end_line(page);
	}
}

/* The highest level within each of `count` equal parts of the window. */
static int64_t *column_highs(const struct profile *profile, unsigned count)
{
	const struct selection *selection = profile->selection;
	const struct capture_slice *slices = profile->capture->slices;
	double step_ns = (double)(selection->to.ns - selection->from.ns) / count;
	int64_t *highs = g_new0(int64_t, count);
	uint32_t next = selection->from.slice;

	for (unsigned column = 0; column < count; column++) {
		double end_ns = column == count - 1 ?
					INFINITY :
					(double)selection->from.ns + step_ns * (column + 1);

		highs[column] = next ? profile->levels[next - 1].end_bytes : 0;
		for (; next < selection->to.slice && (double)slices[next].start_ns < end_ns;
		     next++) {
			highs[column] = MAX(highs[column], profile->levels[next].high_bytes);
			if ((double)slices[next].end_ns > end_ns)
				break;
		}
	}
	return highs;
}

static void put_chart_row(struct page *page, const int64_t *highs, unsigned count, int64_t top,
			  int row)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const ascii[] = { " ", "_", "_", ".", ".", ":", ":", "#", "#" };
	g_autoptr(GString) line = g_string_new(NULL);
	const char *axis = page->terminal.utf8 ? "│" : "|";

	if (row == CHART_ROWS - 1 || row == CHART_ROWS / 2 - 1) {
		page_right(page, STYLE_PLAIN, PAGE_MARGIN - 1,
			   units_bytes(row == CHART_ROWS - 1 ? top : top / 2).text);
		axis = page->terminal.utf8 ? "┤" : "+";
	}
	page_pad(page, PAGE_MARGIN);
	page_put(page, STYLE_DIM, axis);
	for (unsigned i = 0; i < count; i++) {
		double eighths = ceil((double)highs[i] / (double)top * CHART_ROWS * 8) - row * 8;

		g_string_append(line,
				(page->terminal.utf8 ? blocks : ascii)[(int)CLAMP(eighths, 0, 8)]);
	}
	page_put(page, STYLE_BAR, g_strchomp(line->str));
	page_end_line(page);
}

static void put_time_axis(struct page *page, const struct selection *selection, unsigned count)
{
	uint64_t span_ns = selection->to.ns - selection->from.ns;
	struct figure middle = units_time((int64_t)(selection->from.ns + span_ns / 2));
	unsigned start = PAGE_MARGIN + 1;

	page_pad(page, start);
	page_put(page, STYLE_DIM, units_time((int64_t)selection->from.ns).text);
	page_pad(page, start + count / 2 - text_width(middle.text) / 2);
	page_put(page, STYLE_DIM, middle.text);
	page_right(page, STYLE_DIM, start + count - MIN(page->column, start + count),
		   units_time((int64_t)selection->to.ns).text);
	page_end_line(page);
}

void charts_put_timeline(struct page *page, const struct profile *profile)
{
	unsigned count = MIN(page->terminal.width - PAGE_MARGIN - 2, MAX_CHART_WIDTH);
	g_autofree int64_t *highs = column_highs(profile, count);
	int64_t top = 0;

	for (unsigned i = 0; i < count; i++)
		top = MAX(top, highs[i]);
	page_gap(page);
	page_title(page, STYLE_HEADING, "TIMELINE");
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s",
		  !top ? "nothing was held" :
		  filter_narrows(&profile->query->filter) ?
			 "bytes that the selection held on the heap" :
			 "bytes held on the heap");
	page_end_line(page);
	if (!top)
		return;
	for (int row = CHART_ROWS - 1; row >= 0; row--)
		put_chart_row(page, highs, count, top, row);
	put_time_axis(page, profile->selection, count);
}
