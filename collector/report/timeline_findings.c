#include "collector/report/timeline_findings.h"

#include <math.h>

#include "collector/analysis/estimate.h"
#include "collector/analysis/markers.h"
#include "collector/analysis/timeline.h"
#include "collector/analysis/timeline_sums.h"
#include "collector/report/fitting.h"
#include "collector/report/rows.h"
#include "collector/report/timeline_remarks.h"

enum { TIME_WIDTH = 9, COST_WIDTH = 13, LEVEL_WIDTH = 16, NAME_WIDTH = 16, SUMMARY_ROWS = 4 };
/* Less CPU time than this outside the samples is not worth a remark. */
#define UNSAMPLED_PERCENT 5
#define DELAY_MIN_NS 10000000

const char *const timeline_plurals[ITEM_KINDS] = {
	[ITEM_ZONE] = "zones",	 [ITEM_MARKER] = "markers", [ITEM_COUNTER] = "counters",
	[ITEM_FRAME] = "frames", [ITEM_FLOW] = "flows",	    [ITEM_SPAN] = "spans",
	[ITEM_TRACK] = "tracks",
};

/* The rows that are shown of one kind. */
struct table {
	struct page *page;
	const struct profile *profile;
	enum item_kind kind;
	const struct item_sum *const *rows;
	const struct marker_sum *markers; /* in place of those */
	unsigned count, all, count_width;
};

/* `markers` is needed only for that kind. */
static struct table table_of(struct page *page, const struct profile *profile, enum item_kind kind,
			     const GArray *markers, unsigned limit)
{
	struct table table = { page, profile, kind, .count_width = TIME_WIDTH };

	if (markers) {
		table.markers = (const struct marker_sum *)markers->data;
		table.all = markers->len;
	} else {
		const GPtrArray *sums = timeline_sums_of(profile)->by_kind[kind];

		table.rows = (const struct item_sum *const *)sums->pdata;
		table.all = sums->len;
	}
	table.count = rows_within(table.all, limit);
	for (unsigned i = 0; i < table.count; i++) {
		int64_t count = markers ? table.markers[i].count : table.rows[i]->count;

		table.count_width =
			MAX(table.count_width, 2 + (unsigned)strlen(units_count(count).text));
	}
	return table;
}

/* The name ends a row, and gives way to a remark. */
static void put_name(struct page *page, const struct item_sum *sum, const char *remark)
{
	g_autofree char *name = g_strconcat(sum->track ?: "", sum->track ? ": " : "",
					    *sum->name ? sum->name : "(no name)", NULL);

	if (page_room(page) < NAME_WIDTH)
		page_end_line(page);
	page_put(page, STYLE_PLAIN, "  ");
	fitting_put_text(page, STYLE_BOLD, name);
	if (remark)
		page_wrap(page, STYLE_WARNING, PAGE_MARGIN, " (%s)", remark);
}

static void put_time(struct page *page, const struct item_sum *sum, int64_t ns)
{
	page_right(page, STYLE_PLAIN, TIME_WIDTH, sum->count ? units_time(ns).text : "-");
}

static struct figure percentile(const struct item_sum *sum, int64_t ns)
{
	return has_percentiles(sum) ? units_time(ns) : (struct figure){ "-" };
}

static void put_titles(const struct table *table, unsigned width, const char *const *titles)
{
	page_right(table->page, STYLE_DIM, table->count_width, "count");
	for (; titles[1]; titles++)
		if (**titles)
			page_right(table->page, STYLE_DIM, width, *titles);
	page_wrap(table->page, STYLE_DIM, 2, "  %s", *titles);
	page_end_line(table->page);
}

static void put_count(const struct table *table, const struct item_sum *sum)
{
	page_right(table->page, STYLE_PLAIN, table->count_width, units_count(sum->count).text);
}

/* What the program said of the longest, which is what a user will go looking for. */
static void put_worst(const struct table *table, const struct item_sum *sum)
{
	struct page *page = table->page;
	const struct capture_item *worst = &sum->worst;

	if (!worst->text && !(worst->flags & ITEM_HAS_VALUE))
		return;
	page_pad(page, PAGE_MARGIN);
	page_wrap(page, STYLE_DIM, PAGE_MARGIN, "the worst began at %s",
		  units_time((int64_t)worst->start_ns).text);
	if (worst->flags & ITEM_HAS_VALUE)
		page_wrap(page, STYLE_DIM, PAGE_MARGIN, ", with value %s",
			  units_count(worst->value).text);
	if (worst->text) {
		page_wrap(page, STYLE_DIM, PAGE_MARGIN, ": ");
		fitting_put_text(page, STYLE_PLAIN, worst->text);
	}
	page_end_line(page);
}

/* Lengths are wall time, so a wait for room in a ring may be all that made one the worst. */
static void put_delay(struct page *page, const struct profile *profile)
{
	int64_t delay_ns = profile->samplings[METRIC_WAIT].by_kind[CAPTURE_FRAME_PROFILER];

	if (delay_ns < DELAY_MIN_NS)
		return;
	page_line(page, STYLE_DIM, PAGE_MARGIN,
		  "prof held threads up for %s, which these times may include",
		  units_time(delay_ns).text);
}

static void put_lengths(const struct table *table, bool has_details)
{
	struct page *page = table->page;
	bool is_zone = table->kind == ITEM_ZONE;

	put_titles(table, TIME_WIDTH,
		   (const char *[]){ "total", is_zone ? "self" : "", "median", "p99", "worst",
				     is_zone ? "" : "worst at", "name", NULL });
	for (unsigned i = 0; i < table->count; i++) {
		const struct item_sum *sum = table->rows[i];
		g_autofree char *remark = timeline_remark_on(table->profile, sum);

		put_count(table, sum);
		put_time(page, sum, sum->total_ns);
		if (is_zone)
			put_time(page, sum, sum->self_ns);
		page_right(page, STYLE_PLAIN, TIME_WIDTH, percentile(sum, sum->median_ns).text);
		page_right(page, STYLE_PLAIN, TIME_WIDTH, percentile(sum, sum->p99_ns).text);
		put_time(page, sum, item_whole_ns(&sum->worst));
		if (sum->worst.flags & ITEM_UNALIGNED)
			page_right(page, STYLE_PLAIN, TIME_WIDTH, "?");
		else if (!is_zone)
			put_time(page, sum, (int64_t)sum->worst.start_ns);
		put_name(page, sum, remark);
		page_end_line(page);
		if (has_details)
			put_worst(table, sum);
	}
	if (has_details && table->kind != ITEM_TRACK)
		put_delay(page, table->profile);
}

static void put_unsampled(struct page *page, const struct profile *profile)
{
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];
	int64_t rest_ns =
		cost_sum(cpu->by_kind[CAPTURE_FRAME_UNSAMPLED], cpu->by_kind[CAPTURE_FRAME_KERNEL]);

	cost_add(&rest_ns, cpu->left_out);
	if (!rest_ns || !cost_reaches(rest_ns, profile->total.of[METRIC_CPU], UNSAMPLED_PERCENT))
		return;
	page_line(page, STYLE_DIM, PAGE_MARGIN,
		  "%s of CPU time has no samples, and so is in no zone", units_time(rest_ns).text);
}

static void put_costs_inside(const struct table *table)
{
	static const enum metric wanted[] = { METRIC_CPU, METRIC_WAIT, METRIC_ALLOCS,
					      METRIC_ALLOC_BYTES };
	struct page *page = table->page;
	enum metric shown[G_N_ELEMENTS(wanted) + 1], chosen = table->profile->query->metric;
	unsigned count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		if (zone_has(table->profile, wanted[i]))
			shown[count++] = wanted[i];
		chosen = chosen == wanted[i] ? METRIC_COUNT : chosen;
	}
	if (chosen != METRIC_COUNT && zone_has(table->profile, chosen))
		shown[count++] = chosen;
	count = MIN(count, page_room(page) / COST_WIDTH);
	if (!count)
		return;
	page_gap(page);
	page_title(page, STYLE_HEADING, "INSIDE");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "those zones, with the zones in them");
	for (unsigned i = 0; i < count; i++)
		page_right(page, STYLE_DIM, COST_WIDTH, metrics[shown[i]].name);
	page_wrap(page, STYLE_DIM, 2, "  name");
	page_end_line(page);
	for (unsigned row = 0; row < table->count; row++) {
		for (unsigned i = 0; i < count; i++) {
			int64_t cost = table->rows[row]->inside->of[shown[i]];
			bool is_sampled = metric_is_sampled(shown[i]) ||
					  estimate_concerns(table->profile, shown[i]);

			/* No sample is not the same as no cost. */
			page_right(page, STYLE_PLAIN, COST_WIDTH,
				   !cost && is_sampled ?
					   "-" :
					   units_format(metrics[shown[i]].unit, cost).text);
		}
		put_name(page, table->rows[row], NULL);
		page_end_line(page);
	}
	put_unsampled(page, table->profile);
}

static void put_markers(const struct table *table)
{
	put_titles(table, TIME_WIDTH, (const char *[]){ "first", "last", "text", NULL });
	for (unsigned i = 0; i < table->count; i++) {
		const struct marker_sum *sum = &table->markers[i];

		page_right(table->page, STYLE_PLAIN, table->count_width,
			   units_count(sum->count).text);
		page_right(table->page, STYLE_PLAIN, TIME_WIDTH,
			   units_time((int64_t)sum->first_ns).text);
		page_right(table->page, STYLE_PLAIN, TIME_WIDTH,
			   sum->count > 1 ? units_time((int64_t)sum->last_ns).text : "");
		put_name(table->page, &(struct item_sum){ .name = sum->text }, NULL);
		page_end_line(table->page);
	}
}

static void put_level(struct page *page, double level)
{
	struct figure figure;

	if (fabs(level) < 1e11 && level == trunc(level))
		figure = units_count((int64_t)level);
	else
		g_ascii_formatd(figure.text, sizeof(figure.text), "%.6g", level);
	page_right(page, STYLE_PLAIN, LEVEL_WIDTH, figure.text);
}

static void put_counters(const struct table *table)
{
	struct page *page = table->page;

	put_titles(table, LEVEL_WIDTH,
		   (const char *[]){ "lowest", "highest", "last", "name", NULL });
	for (unsigned i = 0; i < table->count; i++) {
		const struct item_sum *sum = table->rows[i];

		put_count(table, sum);
		put_level(page, sum->lowest);
		put_level(page, sum->highest);
		put_level(page, sum->worst.level);
		put_name(page, sum, NULL);
		if (table->profile->selection->process_count > 1)
			page_wrap(page, STYLE_DIM, PAGE_MARGIN, " (pid %u)",
				  table->profile->capture->processes[sum->process].pid);
		page_end_line(page);
	}
}

static bool lacks_history(const struct table *table)
{
	if (table->kind == ITEM_MARKER)
		return timeline_lacks_markers(table->profile);
	for (unsigned i = 0; i < table->count; i++)
		if (table->rows[i]->tallied > 0)
			return true;
	return false;
}

static void put_heading(const struct table *table)
{
	struct page *page = table->page;
	guint all = table->all;
	g_autofree char *title = g_ascii_strup(timeline_plurals[table->kind], -1);
	bool is_timed = table->kind != ITEM_MARKER && table->kind != ITEM_COUNTER;

	page_title(page, STYLE_HEADING, title);
	if (table->count < all)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "the %s %s of %s,",
			  is_timed ? "top" : "first", units_count(table->count).text,
			  units_count(all).text);
	if (all)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%sby %s", table->count < all ? " " : "",
			  table->kind == ITEM_FLOW   ? "total time from begin to end" :
			  is_timed		     ? "total time" :
			  table->kind == ITEM_MARKER ? "time" :
						       "name");
	else
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "%s",
			  timeline_why_none(table->profile, table->kind));
	if (all && table->kind != ITEM_COUNTER && lacks_history(table))
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "; %s of the kept history",
			  is_timed ? "median and p99 are" : "only those");
	page_end_line(page);
}

/* A sentence for each kind of frame. */
static void put_frame_rates(const struct table *table, bool has_lengths)
{
	struct page *page = table->page;

	for (unsigned i = 0; i < table->count; i++) {
		const struct item_sum *sum = table->rows[i];

		page_pad(page, PAGE_MARGIN);
		fitting_put_text(page, STYLE_BOLD, sum->name);
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, ": %.1f a second",
			  frames_per_second(sum));
		if (has_lengths)
			page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
				  ", median %s, p99 %s, worst %s at %s",
				  percentile(sum, sum->median_ns).text,
				  percentile(sum, sum->p99_ns).text,
				  units_time(item_whole_ns(&sum->worst)).text,
				  units_time((int64_t)sum->worst.start_ns).text);
		page_end_line(page);
	}
}

void timeline_findings_put(struct page *page, const struct profile *profile, enum detail detail)
{
	if (!(timeline_kinds(profile->capture) & (1u << ITEM_ZONE | 1u << ITEM_FRAME)))
		return;

	struct table frames = table_of(page, profile, ITEM_FRAME, NULL, 1);
	struct table zones = table_of(page, profile, ITEM_ZONE, NULL,
				      detail == DETAIL_FULL ? SUMMARY_ROWS : SUMMARY_ROWS - 1);

	if (frames.count) {
		page_title(page, STYLE_HEADING, "FRAMES");
		put_frame_rates(&frames, true);
	}
	if (zones.count) {
		put_heading(&zones);
		put_lengths(&zones, false);
	}
}

void timeline_findings_put_tables(struct page *page, const struct profile *profile, uint32_t kinds,
				  unsigned limit, bool shows_empty)
{
	static const enum item_kind order[ITEM_KINDS] = { ITEM_ZONE,  ITEM_FRAME, ITEM_SPAN,
							  ITEM_FLOW,  ITEM_TRACK, ITEM_COUNTER,
							  ITEM_MARKER };

	for (unsigned i = 0; i < ITEM_KINDS; i++) {
		if (!(kinds & 1u << order[i]))
			continue;

		g_autoptr(GArray) markers =
			order[i] == ITEM_MARKER ? markers_add_up(profile->selection) : NULL;
		struct table table = table_of(page, profile, order[i], markers, limit);

		if (table.count || shows_empty) {
			page_gap(page);
			put_heading(&table);
		}
		if (!table.count)
			continue;
		if (table.kind == ITEM_MARKER)
			put_markers(&table);
		else if (table.kind == ITEM_COUNTER)
			put_counters(&table);
		else
			put_lengths(&table, true);
		if (table.kind == ITEM_ZONE)
			put_costs_inside(&table);
		if (table.kind == ITEM_FRAME)
			put_frame_rates(&table, false);
	}
}
