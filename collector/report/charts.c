#include "collector/report/charts.h"

#include <math.h>

#include "collector/analysis/activity.h"
#include "collector/analysis/memory_split.h"
#include "collector/base/text.h"
#include "collector/report/sampled_findings.h"

enum {
	LABEL_WIDTH = 16,
	SHARE_WIDTH = 5,
	MAX_BAR_WIDTH = 40,
	CHART_ROWS = 8,
	MAX_CHART_WIDTH = 100,
	SAMPLES_IN_COLUMN = 10,
	MAX_STRETCH = 4,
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
	page_line(page, STYLE_PLAIN, PAGE_MARGIN,
		  highest ? "allocations by the size requested" : "no allocations");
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

static uint64_t heap_from_ns(const struct selection *selection)
{
	return MAX(selection->from.ns, selection->capture->run->history_from_ns);
}

/* The highest level within each of `count` equal parts of the window. */
static int64_t *column_highs(const struct profile *profile, unsigned count)
{
	const struct selection *selection = profile->selection;
	const struct capture_slice *slices = profile->capture->slices;
	double step_ns = (double)(selection->to.ns - heap_from_ns(selection)) / count;
	int64_t *highs = g_new0(int64_t, count);
	uint32_t next = selection->from.slice;

	while (next < selection->to.slice && slices[next].start_ns < heap_from_ns(selection))
		next++;
	for (unsigned column = 0; column < count; column++) {
		double end_ns = column == count - 1 ?
					INFINITY :
					(double)heap_from_ns(selection) + step_ns * (column + 1);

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

/* Columns over a stretch of time. */
struct chart {
	const int64_t *heights;
	unsigned count, stretch; /* each of the heights is `stretch` columns wide */
	int64_t top;
	struct figure top_label, middle_label;
	uint64_t from_ns, to_ns;
};

static void put_chart_row(struct page *page, const struct chart *chart, int row)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const ascii[] = { " ", "_", "_", ".", ".", ":", ":", "#", "#" };
	g_autoptr(GString) line = g_string_new(NULL);
	const char *axis = page->terminal.utf8 ? "│" : "|";

	if (row == CHART_ROWS - 1 || row == CHART_ROWS / 2 - 1) {
		page_right(page, STYLE_PLAIN, PAGE_MARGIN - 1,
			   row == CHART_ROWS - 1 ? chart->top_label.text :
						   chart->middle_label.text);
		axis = page->terminal.utf8 ? "┤" : "+";
	}
	page_pad(page, PAGE_MARGIN);
	page_put(page, STYLE_DIM, axis);
	for (unsigned i = 0; i < chart->count * chart->stretch; i++) {
		int64_t height = chart->heights[i / chart->stretch];
		double level = (double)height / (double)chart->top * CHART_ROWS * 8;
		/* A steady level must not flicker for a little jitter. */
		double eighths = ceil(level > 1 ? level - 0.25 : level) - row * 8;

		g_string_append(line,
				(page->terminal.utf8 ? blocks : ascii)[(int)CLAMP(eighths, 0, 8)]);
	}
	page_put(page, STYLE_BAR, g_strchomp(line->str));
	page_end_line(page);
}

static void put_chart(struct page *page, const struct chart *chart)
{
	struct figure middle =
		units_time((int64_t)(chart->from_ns + (chart->to_ns - chart->from_ns) / 2));
	unsigned start = PAGE_MARGIN + 1, end = start + chart->count * chart->stretch;

	for (int row = CHART_ROWS - 1; row >= 0; row--)
		put_chart_row(page, chart, row);
	page_pad(page, start);
	page_put(page, STYLE_DIM, units_time((int64_t)chart->from_ns).text);
	page_pad(page, (start + end) / 2 - text_width(middle.text) / 2);
	page_put(page, STYLE_DIM, middle.text);
	page_right(page, STYLE_DIM, end - MIN(page->column, end),
		   units_time((int64_t)chart->to_ns).text);
	page_end_line(page);
}

static unsigned chart_width(const struct page *page)
{
	return MIN(page->terminal.width - PAGE_MARGIN - 2, MAX_CHART_WIDTH);
}

static int64_t highest_of(const int64_t *heights, unsigned count)
{
	int64_t highest = 0;

	for (unsigned i = 0; i < count; i++)
		highest = MAX(highest, heights[i]);
	return highest;
}

void charts_put_timeline(struct page *page, const struct profile *profile)
{
	unsigned count = chart_width(page);
	g_autofree int64_t *highs = column_highs(profile, count);
	int64_t top = highest_of(highs, count);

	page_gap(page);
	page_title(page, STYLE_HEADING, "TIMELINE");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "%s",
		  !top ? "nothing was held" :
		  filter_narrows(&profile->query->filter) ?
			 "bytes that the selection held on the heap" :
			 "bytes held on the heap");
	if (top)
		put_chart(page,
			  &(struct chart){ highs, count, 1, top, units_bytes(top),
					   units_bytes(top / 2), heap_from_ns(profile->selection),
					   profile->selection->to.ns });
}

void charts_put_rss(struct page *page, const struct profile *profile)
{
	const struct selection *selection = profile->selection;
	unsigned count = chart_width(page);
	g_autofree int64_t *highs = memory_over_time(profile, count);
	int64_t top = highest_of(highs, count);

	page_gap(page);
	page_title(page, STYLE_HEADING, "RSS");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "%s",
		  !top ? "no process lived long enough to be read" :
		  selection->process_count == 1 ?
			 "bytes resident in the whole process" :
		  memory_is_of_tree(profile) ?
			 "bytes resident in the tree, each page once" :
			 "bytes resident in the largest of the selected processes");
	if (top)
		put_chart(page,
			  &(struct chart){ highs, count, 1, top, units_bytes(top),
					   units_bytes(top / 2), selection_history_ns(selection),
					   selection->exact_to_ns });
}

static struct figure cpus_text(double cpus)
{
	struct figure figure;

	g_snprintf(figure.text, sizeof(figure.text), "%.0f%%", cpus * 100);
	return figure;
}

/* Whole CPUs, give or take the jitter of samples, or else a part of one that halves evenly. */
static void scale_to_cpus(struct chart *chart)
{
	double column_ns = MAX((double)(chart->to_ns - chart->from_ns) / chart->count, 1);
	double highest = (double)chart->top / column_ns;
	double cpus = highest > 0.5 ? ceil(highest - 0.1) : ceil(highest * 50) / 50;

	chart->top = (int64_t)CLAMP(cpus * column_ns, 1, 0x1p62);
	chart->top_label = cpus_text(cpus);
	chart->middle_label = cpus_text(cpus / 2);
}

void charts_put_activity(struct page *page, const struct profile *profile)
{
	const struct selection *selection = profile->selection;
	enum metric metric = activity_metric(profile);
	bool is_time = metrics[metric].unit == UNIT_NANOSECONDS;
	/* Counts cannot be spread as time is, so columns with few samples would show false gaps. */
	int64_t wanted = (int64_t)chart_width(page) * SAMPLES_IN_COLUMN /
			 MAX(profile->samplings[metric].samples, 1);
	unsigned stretch = is_time ? 1 : (unsigned)CLAMP(wanted, 1, MAX_STRETCH);
	unsigned count = chart_width(page) / stretch;
	g_autofree int64_t *costs = activity_over_time(profile, metric, count);
	int64_t top = highest_of(costs, count);
	struct chart chart = { costs,
			       count,
			       stretch,
			       top,
			       units_count(top),
			       units_count(top / 2),
			       selection_history_ns(selection),
			       selection->exact_to_ns };

	page_gap(page);
	page_title(page, STYLE_HEADING, "ACTIVITY");
	if (!top) {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "no samples of %s", metrics[metric].name);
	} else if (metric_is_of_waits(metric)) {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s, where 100%% is one thread",
			  metrics[metric].name);
		scale_to_cpus(&chart);
	} else if (is_time) {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
			  "sampled CPU time, where 100%% is one CPU");
		scale_to_cpus(&chart);
	} else {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "sampled %s in each %s",
			  metrics[metric].name,
			  units_time((int64_t)((chart.to_ns - chart.from_ns) / count)).text);
	}
	page_end_line(page);
	if (top)
		put_chart(page, &chart);
	if (metric_is_of_cpu(metric))
		sampled_findings_put_rest(page, profile, metric);
	else
		sampled_findings_put_idle(page, profile, metric);
}
