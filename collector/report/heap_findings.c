#include "collector/report/heap_findings.h"

#include "collector/analysis/coverage.h"
#include "collector/report/estimates.h"
#include "collector/report/findings.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"

enum { MIN_ROW_PERCENT = 2 };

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
	if (leader.is_caller)
		page_wrap(page, STYLE_PLAIN, 0, "%s code called by",
			  page->column ? " unnamed" : "Unnamed");
	findings_put_name(page, profile->capture, leader.function);
}

static void put_leaders(struct page *page, const struct profile *profile)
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
		page_wrap(page, STYLE_PLAIN, 0, "%s%s%s%s",
			  estimate_concerns(profile, METRIC_ALLOCS) ? "No allocation was sampled" :
								      "Nothing was allocated",
			  filter_narrows(&profile->query->filter) ||
					  filter_has_window(&profile->query->filter) ?
				  " that matches the filters" :
				  "",
			  profile->heap == MEASURED_PARTLY ? " where the heap was measured" : "",
			  held ? ";" : ".");
	}
	if (held && !is_same)
		put_leader(page, profile, holder);
	if (held)
		page_wrap(page, STYLE_PLAIN, 0, " holds %s of the peak.",
			  units_share(held, total[METRIC_PEAK_BYTES]).text);
}

/* One section of the summary. */
struct finding {
	const char *title;
	enum metric metric;
	unsigned rows[DETAILS];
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
	{ "ALLOCS", METRIC_ALLOCS, { 1, 2, 3 }, describe_allocs, bytes_in_all },
	{ "TEMPORARY", METRIC_TEMP_ALLOCS, { 0, 1, 2 }, describe_temporary, NULL },
	{ "PEAK", METRIC_PEAK_BYTES, { 1, 2, 3 }, describe_peak, NULL },
	{ "LIVE", METRIC_LIVE_BYTES, { 0, 1, 2 }, describe_live, live_blocks },
};

static void put_finding_row(struct page *page, const struct profile *profile,
			    const struct finding *finding, const struct site_costs *entry)
{
	findings_begin_row(page, profile, finding->metric, entry->costs.of[finding->metric]);
	if (estimate_concerns(profile, finding->metric)) {
		estimates_put_site_error(page, profile, entry, finding->metric);
		page_put(page, STYLE_PLAIN, "  ");
	}
	label_put_site(page, profile->capture, entry->site, page_room(page));
	if (finding->detail)
		findings_put_detail(page, finding->detail(&entry->costs).text);
	page_end_line(page);
}

static void put_finding(struct page *page, const struct profile *profile,
			const struct finding *finding, enum detail detail)
{
	int64_t total = profile->total.of[finding->metric];

	if (!profile_has(profile, finding->metric) || total <= 0)
		return;

	g_autofree char *description = finding->describe(profile);
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, finding->metric);

	findings_begin_section(page, profile, finding->metric, finding->title);
	page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " %s", description);
	page_end_line(page);
	for (guint i = 0; i < MIN(sites->len, finding->rows[detail]); i++) {
		const struct site_costs *entry = sites->pdata[i];

		if (i == 0 ||
		    cost_reaches(entry->costs.of[finding->metric], total, MIN_ROW_PERCENT))
			put_finding_row(page, profile, finding, entry);
	}
}

void heap_findings_put_headline(struct page *page, const struct profile *profile)
{
	if (profile->heap != MEASURED_NOT)
		put_leaders(page, profile);
	/* It is no news to someone who asked for CPU time alone. */
	else if (!profile->paused.is_all &&
		 (coverage_heap_obstacle(profile) || !profile_has(profile, METRIC_CPU)))
		page_wrap(page, STYLE_WARNING, 0, "The heap was not measured: %s.",
			  coverage_why_not_measured(profile, METRIC_ALLOCS));
}

void heap_findings_put(struct page *page, const struct profile *profile, enum detail detail)
{
	for (size_t i = 0; i < G_N_ELEMENTS(findings); i++)
		put_finding(page, profile, &findings[i], detail);
}
