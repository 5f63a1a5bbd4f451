#include "collector/report/overview.h"

#include "collector/analysis/coverage.h"
#include "collector/analysis/names.h"
#include "collector/base/text.h"
#include "collector/report/blind_spots.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"

enum {
	MIN_COMMAND_WIDTH = 24,
	MAX_HEADLINE_NAME = 40,
	FIGURE_WIDTH = 13,
	SHARE_WIDTH = 6,
	MIN_ROW_PERCENT = 2,
	/* An RSS this far above the heap needs explaining. */
	FAR_ABOVE_FACTOR = 4,
	FAR_ABOVE_BYTES = 64 << 20,
};

static char *run_facts(const struct profile *profile)
{
	const struct capture_run *run = profile->capture->run;
	const struct selection *selection = profile->selection;
	uint32_t processes = profile->capture->process_count - 1;
	GString *facts = g_string_new(NULL);

	/* Where recording stopped early, nobody knows how long the command ran. */
	if (selection->duration_ns)
		g_string_append_printf(facts, "   %s %s",
				       run->closed && !run->interrupted ? "wall" : "recorded",
				       units_time((int64_t)selection->duration_ns).text);
	if (selection->process_count < processes)
		g_string_append_printf(facts, "   %s of %s",
				       units_count(selection->process_count).text,
				       units_counted(processes, "process", "processes").text);
	else if (processes > 1)
		g_string_append_printf(facts, "   %s processes", units_count(processes).text);
	if (selection->thread_count > selection->process_count)
		g_string_append_printf(facts, "%s%s threads", processes > 1 ? ", " : "   ",
				       units_count(selection->thread_count).text);
	if (*run->label)
		g_string_append_printf(facts, "   label %s", run->label);
	return g_string_free(facts, FALSE);
}

static void put_run(struct page *page, const struct profile *profile)
{
	const struct capture_run *run = profile->capture->run;
	struct figure ending = label_ending(run->ending, run->ending_code);
	bool failed = run->ending != CAPTURE_ENDING_EXIT || run->ending_code;
	g_autofree char *facts = run_facts(profile);

	page_put(page, STYLE_PLAIN, "prof: ");

	unsigned taken = (unsigned)(strlen(facts) + strlen(ending.text)) + (*ending.text ? 3 : 0);
	unsigned room = MAX(page_room(page), taken + MIN_COMMAND_WIDTH) - taken;
	g_autofree char *command = label_command(run->command, room, page->terminal.utf8);

	page_put(page, STYLE_BOLD, command);
	if (*ending.text)
		page_wrap(page, failed ? STYLE_WARNING : STYLE_PLAIN, 6, "   %s", ending.text);
	page_wrap(page, STYLE_PLAIN, 6, "%s", facts);
	page_end_line(page);
}

static void append_filter(GString *text, const char *option, char **values)
{
	for (; values && *values; values++) {
		g_autofree char *word = text_shell_word(*values);

		g_string_append_printf(text, " %s %s", option, word);
	}
}

static void put_filters(struct page *page, const struct profile *profile)
{
	const struct filter *filter = &profile->query->filter;
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *window = moment_window(profile);

	append_filter(text, "--process", filter->processes);
	append_filter(text, "--thread", filter->threads);
	append_filter(text, "--focus", filter->focus);
	append_filter(text, "--ignore", filter->ignore);
	if (window)
		g_string_append_printf(text, " %s (whole time slices)", window);
	if (text->len) {
		page_wrap(page, STYLE_PLAIN, 6, "Only:%s", text->str);
		page_end_line(page);
	}
}

void overview_put_header(struct page *page, const struct profile *profile)
{
	g_autofree char *why_incomplete = coverage_why_incomplete(profile->capture);

	put_run(page, profile);
	put_filters(page, profile);
	if (why_incomplete) {
		page_wrap(page, STYLE_WARNING, 0, "INCOMPLETE capture: %s.", why_incomplete);
		page_end_line(page);
	}
}

/* Who has the most of a metric. Nameless functions are pooled under their named caller. */
struct leader {
	uint32_t function;
	bool is_caller;
	int64_t cost;
};

static struct leader find_leader(const struct profile *profile, enum metric metric)
{
	g_autofree int64_t *costs = g_new0(int64_t, 2 * (size_t)profile->capture->function_count);
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, metric);
	struct leader leader = { 0 };

	for (guint i = 0; i < sites->len; i++) {
		const struct site_costs *entry = sites->pdata[i];
		uint32_t function = entry->site.caller ?: entry->site.function;
		bool is_caller = entry->site.caller;
		int64_t *cost = &costs[2 * (size_t)function + is_caller];

		cost_add(cost, entry->costs.of[metric]);
		if (*cost > leader.cost)
			leader = (struct leader){ function, is_caller, *cost };
	}
	return leader;
}

static void put_leader(struct page *page, const struct profile *profile, struct leader leader)
{
	g_autofree char *name = name_shorten(label_function(profile->capture, leader.function));
	g_autofree char *escaped = text_escape(name, page->terminal.utf8);
	g_autofree char *fitted =
		text_fit(escaped, MAX_HEADLINE_NAME, TEXT_KEEP_END, page->terminal.utf8);

	if (leader.is_caller)
		page_wrap(page, STYLE_PLAIN, 0, "%s code called by",
			  page->column ? " unnamed" : "Unnamed");
	page_wrap(page, STYLE_BOLD, 0, "%s%s", page->column ? " " : "", fitted);
}

static void put_headline(struct page *page, const struct profile *profile)
{
	const int64_t *total = profile->total.of;
	struct leader allocator = find_leader(profile, METRIC_ALLOCS);
	struct leader holder = find_leader(profile, METRIC_PEAK_BYTES);
	int64_t allocs = allocator.cost, held = holder.cost;
	bool is_same = allocs && holder.function == allocator.function &&
		       holder.is_caller == allocator.is_caller;

	if (allocs) {
		put_leader(page, profile, allocator);
		page_wrap(page, STYLE_PLAIN, 0, " makes %s of the allocations%s",
			  units_share(allocs, total[METRIC_ALLOCS]).text,
			  !held	  ? "." :
			  is_same ? " and" :
				    ";");
	} else {
		page_wrap(page, STYLE_PLAIN, 0, "Nothing was allocated%s%s",
			  filter_narrows(&profile->query->filter) ||
					  profile->query->filter.from.given ||
					  profile->query->filter.to.given ?
				  " that matches the filters" :
				  "",
			  held ? ";" : ".");
	}
	if (held && !is_same)
		put_leader(page, profile, holder);
	if (held)
		page_wrap(page, STYLE_PLAIN, 0, " holds %s of the peak.",
			  units_share(held, total[METRIC_PEAK_BYTES]).text);
	page_end_line(page);
}

/* One section of the summary. */
struct finding {
	const char *title;
	enum metric metric;
	unsigned rows;
	/* What follows the total. */
	char *(*describe)(const struct profile *profile);
	/* A site's second figure, or NULL. */
	struct figure (*detail)(const struct costs *costs);
};

static char *describe_allocs(const struct profile *profile)
{
	const int64_t *total = profile->total.of;

	return g_strdup_printf("%s, %s in all",
			       total[METRIC_ALLOCS] == 1 ? "allocation" : "allocations",
			       units_bytes(total[METRIC_ALLOC_BYTES]).text);
}

static char *describe_temporary(const struct profile *profile)
{
	const int64_t *total = profile->total.of;

	return g_strdup_printf("of them (%s) freed before their thread's next one",
			       units_share(total[METRIC_TEMP_ALLOCS], total[METRIC_ALLOCS]).text);
}

static char *describe_peak(const struct profile *profile)
{
	g_autofree char *moment = moment_of_metric(profile, METRIC_PEAK_BYTES);

	return g_strdup_printf("held %s", moment);
}

static char *describe_live(const struct profile *profile)
{
	g_autofree char *moment = moment_of_metric(profile, METRIC_LIVE_BYTES);

	return g_strdup_printf(
		"in %s still allocated %s",
		units_counted(profile->total.of[METRIC_LIVE_ALLOCS], "block", "blocks").text,
		moment);
}

static struct figure bytes_in_all(const struct costs *costs)
{
	struct figure detail = units_bytes(costs->of[METRIC_ALLOC_BYTES]);

	g_strlcat(detail.text, " in all", sizeof(detail.text));
	return detail;
}

static struct figure live_blocks(const struct costs *costs)
{
	return units_counted(costs->of[METRIC_LIVE_ALLOCS], "block", "blocks");
}

static const struct finding findings[] = {
	{ "ALLOCS", METRIC_ALLOCS, 3, describe_allocs, bytes_in_all },
	{ "TEMPORARY", METRIC_TEMP_ALLOCS, 2, describe_temporary, NULL },
	{ "PEAK", METRIC_PEAK_BYTES, 3, describe_peak, NULL },
	{ "LIVE", METRIC_LIVE_BYTES, 2, describe_live, live_blocks },
};

static void put_finding_row(struct page *page, const struct profile *profile,
			    const struct finding *finding, const struct site_costs *entry)
{
	int64_t cost = entry->costs.of[finding->metric];

	page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
		   units_format(metrics[finding->metric].unit, cost).text);
	page_right(page, STYLE_DIM, SHARE_WIDTH,
		   units_share(cost, profile->total.of[finding->metric]).text);
	page_put(page, STYLE_PLAIN, "  ");
	label_put_site(page, profile->capture, entry->site, page_room(page));
	if (finding->detail) {
		struct figure detail = finding->detail(&entry->costs);

		if (text_width(detail.text) + 2 <= page_room(page))
			page_printf(page, STYLE_DIM, ", %s", detail.text);
	}
	page_end_line(page);
}

static void put_finding(struct page *page, const struct profile *profile,
			const struct finding *finding)
{
	int64_t total = profile->total.of[finding->metric];

	if (!profile_has(profile, finding->metric) || total <= 0)
		return;

	g_autofree char *description = finding->describe(profile);
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, finding->metric);

	page_title(page, STYLE_HEADING, finding->title);
	page_put(page, STYLE_BOLD, units_format(metrics[finding->metric].unit, total).text);
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " %s", description);
	page_end_line(page);
	for (guint i = 0; i < MIN(sites->len, finding->rows); i++) {
		const struct site_costs *entry = sites->pdata[i];

		if (i == 0 || (double)entry->costs.of[finding->metric] * 100 >=
				      (double)total * MIN_ROW_PERCENT)
			put_finding_row(page, profile, finding, entry);
	}
}

static void explain_rss(struct page *page, const struct profile *profile, uint32_t process)
{
	uint64_t rss_bytes = profile->capture->processes[process].peak_rss_bytes;
	int64_t heap_bytes = profile->by_process[process].of[METRIC_PEAK_BYTES];

	if (profile->process_heaps[process] != MEASURED_FULLY || rss_bytes < FAR_ABOVE_BYTES ||
	    rss_bytes / FAR_ABOVE_FACTOR < (uint64_t)heap_bytes)
		return;
	page_pad(page, PAGE_MARGIN);
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN,
		  "Its heap peaked at only %s; the rest may be mmap, code or allocator overhead.",
		  units_bytes(heap_bytes).text);
	page_end_line(page);
}

static void put_rss(struct page *page, const struct profile *profile)
{
	const struct filter *filter = &profile->query->filter;
	uint32_t index = profile_highest_rss(profile);
	const struct capture_process *process = &profile->capture->processes[index];

	/* It is known only for whole processes over their whole lives. */
	if (!index || filter->threads || filter->focus || filter->ignore || filter->from.given ||
	    filter->to.given)
		return;
	page_title(page, STYLE_HEADING, "RSS");
	if (process->rss == CAPTURE_RSS_AT_LEAST)
		page_put(page, STYLE_PLAIN, "at least ");
	page_put(page, STYLE_BOLD, units_bytes((int64_t)process->peak_rss_bytes).text);
	if (profile->capture->process_count > 2) {
		page_put(page, STYLE_PLAIN, " in ");
		label_put_process(page, selection_command(profile->selection, index), process->pid,
				  page_room(page));
	} else {
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " resident at its highest");
	}
	page_end_line(page);
	explain_rss(page, profile, index);
}

void overview_put(struct page *page, const struct profile *profile)
{
	overview_put_header(page, profile);
	if (profile->heap != MEASURED_NOT) {
		put_headline(page, profile);
	} else {
		page_wrap(page, STYLE_WARNING, 0, "The heap was not measured: %s.",
			  coverage_why_not_measured(profile, METRIC_ALLOCS));
		page_end_line(page);
	}
	page_gap(page);
	for (size_t i = 0; i < G_N_ELEMENTS(findings); i++)
		put_finding(page, profile, &findings[i]);
	put_rss(page, profile);
	page_gap(page);
	blind_spots_put(page, profile, false);
}
