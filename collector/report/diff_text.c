#include "collector/report/diff_text.h"

#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/report/fitting.h"
#include "collector/report/labels.h"
#include "collector/report/overview.h"
#include "collector/report/rows.h"

enum {
	METRIC_WIDTH = 16,
	SIDE_INDENT = 5,
	FIGURE_WIDTH = 13,
	RATIO_WIDTH = 7,
	COMMAND_MIN_WIDTH = 24,
	CALLER_LINES = 2,
	CALLER_INDENT = 6,
	GLANCE_MIN_PERCENT = 1, /* of the largest change */
	/* Waits have no error that is known, and no two runs have the same. */
	GLANCE_WAIT_MIN_NS = 50 * 1000 * 1000,
	GLANCE_WAIT_MIN_PERCENT = 10,
	UNSAMPLED_MIN_NS = 50 * 1000 * 1000,
	UNSAMPLED_MIN_PERCENT = 10,
};

static const char *const side_names[DIFF_SIDES] = { "old", "new" };

/* Or a function that samples could not reach would pass for new, or gone. */
static void put_unsampled_notice(struct page *page, const struct profile *profile)
{
	int64_t unsampled_ns = profile->samplings[METRIC_CPU].by_kind[CAPTURE_FRAME_UNSAMPLED];

	if (unsampled_ns < UNSAMPLED_MIN_NS ||
	    !cost_reaches(unsampled_ns, profile->total.of[METRIC_CPU], UNSAMPLED_MIN_PERCENT))
		return;
	page_pad(page, SIDE_INDENT);
	page_wrap(
		page, STYLE_WARNING, SIDE_INDENT,
		"%s of its CPU time is unsampled, so any function may have had more than is shown.",
		units_time(unsampled_ns).text);
	page_end_line(page);
}

static void put_run(struct page *page, const struct profile *profile, enum diff_side side,
		    const char *path)
{
	const struct capture_run *run = profile->capture->run;
	struct figure ending = label_ending(run->ending, run->ending_code);
	g_autofree char *facts = g_strdup_printf("%s%s   %s", *ending.text ? "   " : "",
						 ending.text, overview_duration(profile).text);

	page_printf(page, STYLE_PLAIN, "%s: ", side_names[side]);
	page_printf(page, STYLE_BOLD, "%s   ", path);

	unsigned taken = (unsigned)strlen(facts);
	g_autofree char *command =
		label_command(run->command, MAX(page_room(page), taken + COMMAND_MIN_WIDTH) - taken,
			      page->terminal.utf8);

	page_printf(page, STYLE_PLAIN, "%s%s", command, facts);
	page_end_line(page);
	overview_put_notices(page, profile, SIDE_INDENT);
	put_unsampled_notice(page, profile);
}

void diff_text_put_header(struct page *page, const struct profile *const profiles[DIFF_SIDES],
			  char *const paths[DIFF_SIDES])
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		put_run(page, profiles[side], side, paths[side]);
}

static struct figure signed_figure(enum metric metric, int64_t change, bool is_noise)
{
	struct figure figure;

	g_snprintf(figure.text, sizeof(figure.text), "%s%s%s", is_noise ? "~" : "",
		   change > 0 ? "+" : "", units_format(metrics[metric].unit, change).text);
	return figure;
}

static struct figure ratio_figure(const int64_t costs[DIFF_SIDES])
{
	int64_t change = diff_change(costs);
	double times = (double)costs[DIFF_NEW] / (double)costs[DIFF_OLD];
	struct figure figure = { "" };

	if (!costs[DIFF_OLD] || !costs[DIFF_NEW])
		g_strlcpy(figure.text, change > 0 ? "new" : "gone", sizeof(figure.text));
	else if (times >= 1e5)
		g_strlcpy(figure.text, "x>99k", sizeof(figure.text));
	else if (times >= 10)
		g_snprintf(figure.text, sizeof(figure.text), "x%.0f", times);
	else if (times > 0.995 && times < 1.005)
		g_strlcpy(figure.text, "<1%", sizeof(figure.text));
	else
		g_snprintf(figure.text, sizeof(figure.text), "%+.0f%%",
			   MAX(times - 1, -0.99) * 100);
	return figure;
}

static void put_titles(struct page *page, const char *last)
{
	page_right(page, STYLE_DIM, FIGURE_WIDTH, "change");
	page_right(page, STYLE_DIM, RATIO_WIDTH + FIGURE_WIDTH, side_names[DIFF_OLD]);
	page_right(page, STYLE_DIM, FIGURE_WIDTH, side_names[DIFF_NEW]);
	if (last)
		page_printf(page, STYLE_DIM, "  %s", last);
	page_end_line(page);
}

static void put_change(struct page *page, enum metric metric, const int64_t costs[DIFF_SIDES],
		       bool is_noise)
{
	int64_t change = diff_change(costs);
	enum style style = is_noise || !change ? STYLE_DIM :
			   change > 0	       ? STYLE_WARNING :
						 STYLE_BOLD;

	page_right(page, style, FIGURE_WIDTH,
		   change ? signed_figure(metric, change, is_noise).text : "same");
	page_right(page, STYLE_DIM, RATIO_WIDTH, change ? ratio_figure(costs).text : "");
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
			   units_format(metrics[metric].unit, costs[side]).text);
}

/* Returns whether it is marked as noise. */
static bool put_total(struct page *page, const struct profile *const profiles[DIFF_SIDES],
		      enum metric metric)
{
	int64_t costs[DIFF_SIDES];
	enum measured least = MEASURED_FULLY;
	bool is_noise = false;

	page_printf(page, STYLE_PLAIN, "  %s", metrics[metric].name);
	page_pad(page, METRIC_WIDTH);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		costs[side] = profiles[side]->total.of[metric];
		least = MIN(least, profile_extent(profiles[side], metric));
	}
	if (least != MEASURED_NOT) {
		is_noise = diff_change(costs) && diff_totals_are_noise(profiles, metric);
		put_change(page, metric, costs, is_noise);
		if (least == MEASURED_PARTLY)
			page_put(page, STYLE_WARNING, "  partly measured");
	} else {
		page_right(page, STYLE_DIM, FIGURE_WIDTH, "?");
		page_pad(page, page->column + RATIO_WIDTH);
		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
				   profile_has(profiles[side], metric) ?
					   units_format(metrics[metric].unit, costs[side]).text :
					   "unmeasured");
	}
	page_end_line(page);
	return is_noise;
}

static void explain_noise(struct page *page, bool has_noise)
{
	if (!has_noise)
		return;
	page_pad(page, PAGE_MARGIN);
	page_wrap(page, STYLE_DIM, PAGE_MARGIN, "~ marks a change within the error of sampling");
	page_end_line(page);
}

void diff_text_put_totals(struct page *page, const struct profile *const profiles[DIFF_SIDES],
			  bool has_all)
{
	bool has_noise = false;

	page_gap(page);
	page_title(page, STYLE_HEADING, "TOTALS");
	page_pad(page, METRIC_WIDTH);
	put_titles(page, NULL);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		bool has_any = false;

		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			has_any |= profile_has(profiles[side], metric) &&
				   profiles[side]->total.of[metric];
		if (metric == profiles[DIFF_NEW]->query->metric || (has_all && has_any))
			has_noise |= put_total(page, profiles, metric);
	}
	explain_noise(page, has_noise);
}

static void put_name(struct page *page, const struct diff *diff, uint32_t index)
{
	const struct diff_function *function = &diff->functions[index];
	const struct capture *capture = diff->profiles[function->side]->capture;

	page_pad(page, page->column + 2);
	if (g_str_equal(function->name, capture->functions[function->site.function].name))
		label_put_site(page, capture, function->site, page_room(page));
	else
		fitting_put_name(page, STYLE_PLAIN, function->name);
	page_end_line(page);
}

/* Returns whether it is marked as noise. */
static bool put_row(struct page *page, const struct diff *diff, uint32_t function, bool by_total)
{
	const struct diff_costs *costs = &diff->functions[function].costs;
	bool is_noise = diff_is_noise(diff, costs, by_total);

	put_change(page, diff->metric, diff_figures(costs, by_total), is_noise);
	put_name(page, diff, function);
	return is_noise;
}

static bool is_usual_wait(const struct diff *diff, const struct diff_costs *costs, int64_t size)
{
	return diff->metric == METRIC_WAIT &&
	       (size < GLANCE_WAIT_MIN_NS ||
		!cost_reaches(size, costs->self[DIFF_OLD], GLANCE_WAIT_MIN_PERCENT));
}

bool diff_text_put_glance(struct page *page, const struct diff *diff, unsigned limit)
{
	g_autoptr(GArray) ranked = diff_rank_functions(diff, false);
	g_autofree char *title = g_ascii_strup(metrics[diff->metric].name, -1);
	int64_t largest = 0;
	unsigned rows = 0;

	for (guint i = 0; i < ranked->len && rows < rows_within(ranked->len, limit); i++) {
		uint32_t index = g_array_index(ranked, uint32_t, i);
		const struct diff_costs *costs = &diff->functions[index].costs;
		int64_t change = diff_change(costs->self),
			size = change < 0 ? cost_difference(0, change) : change;

		if (diff_is_noise(diff, costs, false) || is_usual_wait(diff, costs, size) ||
		    !cost_reaches(size, largest, GLANCE_MIN_PERCENT))
			continue;
		if (!rows++) {
			largest = size;
			page_gap(page);
			page_put(page, STYLE_HEADING, title);
			page_end_line(page);
		}
		put_row(page, diff, index, false);
	}
	return rows;
}

static void put_heading(struct page *page, const char *title, const struct diff *diff,
			unsigned count, unsigned limit, const char *part)
{
	const char *metric = metrics[diff->metric].name;

	page_gap(page);
	page_title(page, STYLE_HEADING, title);
	if (!count)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "none changed in %s", metric);
	else if (rows_within(count, limit) < count)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "the %s largest of %s changes in %s%s",
			  units_count(limit).text, units_count(count).text, part, metric);
	else
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, "by change in %s%s", part, metric);
	page_end_line(page);
}

void diff_text_put_functions(struct page *page, const struct diff *diff, unsigned limit,
			     bool by_total)
{
	g_autoptr(GArray) ranked = diff_rank_functions(diff, by_total);
	bool has_noise = false;

	put_heading(page, "FUNCTIONS", diff, ranked->len, limit, by_total ? "total " : "self ");
	if (ranked->len)
		put_titles(page, "function");
	for (guint i = 0; i < rows_within(ranked->len, limit); i++)
		has_noise |= put_row(page, diff, g_array_index(ranked, uint32_t, i), by_total);
	explain_noise(page, has_noise);
}

static void put_callers(struct page *page, const struct diff *diff, uint32_t node)
{
	unsigned lines = 1;

	if (!node)
		return;
	page_pad(page, CALLER_INDENT);
	for (; node; node = diff->nodes[node].parent) {
		const char *whole = diff->functions[diff->nodes[node].function].name;
		g_autofree char *name = page->whole_names ? g_strdup(whole) : name_shorten(whole);
		g_autofree char *escaped = text_escape(name, page->terminal.utf8);

		if (page->column > CALLER_INDENT && text_width(escaped) + 8 > page_room(page)) {
			if (lines++ == CALLER_LINES) {
				page_printf(page, STYLE_DIM, " < %s",
					    text_ellipsis(page->terminal.utf8));
				break;
			}
			page_end_line(page);
			page_pad(page, CALLER_INDENT);
		}
		page_put(page, STYLE_DIM, " < ");
		fitting_put_name(page, STYLE_DIM, name);
	}
	page_end_line(page);
}

void diff_text_put_stacks(struct page *page, const struct diff *diff, unsigned limit)
{
	g_autoptr(GArray) ranked = diff_rank_stacks(diff);
	bool has_noise = false;

	put_heading(page, "STACKS", diff, ranked->len, limit, "");
	if (ranked->len)
		put_titles(page, "function, and its callers");
	for (guint i = 0; i < rows_within(ranked->len, limit); i++) {
		const struct diff_node *node = &diff->nodes[g_array_index(ranked, uint32_t, i)];
		bool is_noise = diff_is_noise(diff, &node->costs, false);

		/* The function's line may be that of another stack. */
		put_change(page, diff->metric, node->costs.self, is_noise);
		page_pad(page, page->column + 2);
		fitting_put_name(page, STYLE_PLAIN, diff->functions[node->function].name);
		page_end_line(page);
		put_callers(page, diff, node->parent);
		has_noise |= is_noise;
	}
	explain_noise(page, has_noise);
}
