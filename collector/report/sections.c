#include "collector/report/sections.h"

#include "collector/analysis/activity.h"
#include "collector/analysis/coverage.h"
#include "collector/analysis/timeline.h"
#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/report/blind_spots.h"
#include "collector/report/charts.h"
#include "collector/report/growth_findings.h"
#include "collector/report/leak_findings.h"
#include "collector/report/memory_findings.h"
#include "collector/report/overview.h"
#include "collector/report/pool_findings.h"
#include "collector/report/stall_findings.h"
#include "collector/report/tables.h"
#include "collector/report/task_tables.h"
#include "collector/report/timeline_findings.h"
#include "collector/report/trees.h"
#include "collector/report/wait_findings.h"

enum { CHART_SLICES = 4, CHART_SAMPLES = 100 };

/* Those that have something to say. */
static struct sections default_sections(const struct profile *profile, bool has_metric,
					const struct wait_ranking *waits)
{
	const struct selection *selection = profile->selection;
	enum metric metric = profile->query->metric;
	bool is_known = profile_has(profile, metric), is_sampled = metric_is_sampled(metric);
	bool is_of_heap = metrics[metric].source == METRIC_SOURCE_HEAP;
	bool has_costs = is_known && (is_sampled ? profile->samplings[metric].samples :
						   profile->total.of[metric]);
	bool is_open = !has_metric && !profile->query->filter.at.given; /* to other metrics */
	bool adds_cpu = !is_sampled && is_open;
	int64_t samples = profile->samplings[activity_metric(profile)].samples;
	bool has_waits =
		metric_is_of_waits(metric) || (is_open && wait_findings_matter(profile, waits));
	g_autoptr(memory_split) memory = memory_split_new(profile);
	bool has_memory =
		memory_findings_matter(memory) && (metric == METRIC_RESIDENT_BYTES || is_open);

	return (struct sections){
		.memory = has_memory,
		.rss = has_memory,
		.pools = profile->capture->pool_count > 1 && !profile->capture->viewed_pool &&
			 !has_metric && !profile->paused.is_all,
		.summary = true,
		.leaks = leak_findings_matter(profile),
		.waits = has_waits && waits->rows->len > 1,
		.locks = has_waits && waits->locks->len,
		.cpu_functions = adds_cpu && samples,
		.sites = has_costs,
		.functions = has_costs,
		.tests = selection->process_count > 1,
		.processes = selection->process_count > 1,
		.threads = is_known && selection->thread_count > selection->process_count,
		.growth = is_of_heap,
		.sizes = is_of_heap && profile->total.of[METRIC_ALLOCS] > 0,
		.timeline = is_of_heap && is_known &&
			    selection->to.slice - selection->from.slice >= CHART_SLICES,
		.activity = metric_is_of_waits(metric) ?
				    has_costs :
				    (is_sampled || adds_cpu) && samples >= CHART_SAMPLES,
	};
}

void sections_put(struct page *page, const struct profile *profile,
		  const struct report_request *request)
{
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin("ranking");
	g_autoptr(wait_ranking) waits = wait_ranking_new(profile);
	const GPtrArray *outlines = request->outlines;
	unsigned rows = request->table_rows;
	struct sections sections = request->is_default ?
					   default_sections(profile, request->has_metric, waits) :
					   request->named;

	if (sections.summary)
		overview_put(page, profile);
	else
		overview_put_header(page, profile);
	if (sections.stalls) {
		g_autoptr(GArray) stalls = stalls_find(profile);

		page_gap(page);
		stall_findings_put(page, profile, stalls, true, rows);
	}

	uint32_t item_kinds = request->is_default ? timeline_kinds(profile->capture) : 0;

	for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++)
		item_kinds |= (uint32_t)sections.items[kind] << kind;
	timeline_findings_put_tables(page, profile, item_kinds, rows, !request->is_default);
	if (sections.leaks)
		leak_findings_put_table(page, profile, rows);
	if (sections.waits)
		wait_findings_put_table(page, profile, waits, rows);
	if (sections.locks)
		wait_findings_put_locks(page, profile, waits, rows);
	if (sections.memory)
		memory_findings_put_table(page, profile, rows);
	if (sections.cpu_functions)
		tables_put_functions(page, profile, METRIC_CPU, rows, request->by_total);
	if (sections.sites)
		tables_put_sites(page, profile, rows);
	if (sections.functions)
		tables_put_functions(page, profile, profile->query->metric, rows,
				     request->by_total);
	for (guint i = 0; i < outlines->len; i++)
		trees_put(page, profile, outlines->pdata[i]);
	if (sections.tests) {
		g_autoptr(test_list) list = test_list_new(profile, NULL);

		if (!request->is_default || test_list_is_suite(list))
			task_tables_put_tests(page, profile, list, rows);
	}
	if (sections.pools)
		pool_findings_put_table(page, profile, rows);
	if (sections.processes)
		task_tables_put_processes(page, profile, rows);
	if (sections.threads)
		task_tables_put_threads(page, profile, rows);
	if (sections.sizes)
		charts_put_sizes(page, profile);
	if (sections.timeline)
		charts_put_timeline(page, profile);
	if (sections.growth)
		growth_findings_put_table(page, profile, rows, !request->is_default);
	if (sections.rss)
		charts_put_rss(page, profile);
	if (sections.activity)
		charts_put_activity(page, profile);
	if (sections.coverage) {
		page_gap(page);
		blind_spots_put(page, profile, true);
	}
	if (request->is_default && (sections.sites || sections.cpu_functions)) {
		page_gap(page);
		page_wrap(page, STYLE_DIM, 0,
			  "More: --bottom-up, --callers FUNCTION, %s, -n ROWS, --help",
			  sections.waits && !metric_is_of_waits(profile->query->metric) ?
				  "--metric wall" :
			  sections.cpu_functions	? "--metric cpu" :
			  profile->heap != MEASURED_NOT ? "--metric peak-bytes" :
							  "--top-down");
		page_end_line(page);
	}
}

static bool require_split(const struct profile *profile, GError **error)
{
	const struct filter *filter = &profile->query->filter;

	if (filter->pool)
		return error_set(error,
				 "--memory knows only the memory beneath a pool; leave --pool out");
	if (filter->threads || filter->focus || filter->ignore || filter->zones)
		return error_set(
			error,
			"--memory splits whole processes; for threads, zones or stacks, use --metric resident-bytes");

	g_autoptr(memory_split) split = memory_split_new(profile);

	return (split && split->snapshot) ||
	       error_set(error, "resident memory was not split in this capture: %s",
			 coverage_why_no_snapshot(profile, METRIC_RESIDENT_BYTES));
}

bool sections_require(const struct profile *profile, const struct report_request *request,
		      GError **error)
{
	const struct sections *sections = &request->named;
	bool ranks =
		request->has_metric || request->has_trees || sections->sites || sections->functions;

	return (!ranks || profile_require(profile, profile->query->metric, error)) &&
	       (!(sections->sizes || sections->timeline || sections->growth) ||
		profile_require(profile, METRIC_ALLOCS, error)) &&
	       (!(sections->waits || sections->stalls) ||
		profile_require(profile, METRIC_WAIT, error)) &&
	       (!sections->memory || require_split(profile, error)) &&
	       (!sections->leaks || profile_require(profile, METRIC_LEAKED_BYTES, error)) &&
	       (!sections->locks || profile_require(profile, METRIC_LOCK_WAIT, error)) &&
	       (!sections->activity || profile_require(profile, activity_metric(profile), error));
}
