#include "collector/report/json_report.h"

#include "collector/analysis/activity.h"
#include "collector/analysis/function_tree.h"
#include "collector/report/coverage_json.h"
#include "collector/report/estimates.h"
#include "collector/report/growth_findings.h"
#include "collector/report/history.h"
#include "collector/report/json_keys.h"
#include "collector/report/leak_json.h"
#include "collector/report/memory_json.h"
#include "collector/report/pool_findings.h"
#include "collector/report/rows.h"
#include "collector/report/task_json.h"
#include "collector/report/timeline_json.h"
#include "collector/report/wait_json.h"

enum { SCHEMA = 1, ACTIVITY_PARTS = 100 };

static void write_times(yajl_gen json, const struct profile *profile)
{
	const struct selection *selection = profile->selection;

	json_integer(json, "duration_ns", (int64_t)selection->duration_ns);
	json_open_object(json, "window");
	json_integer(json, "from_ns", (int64_t)selection->from.ns);
	json_integer(json, "to_ns", (int64_t)selection->to.ns);
	json_integer(json, "samples_from_ns", (int64_t)selection->exact_from_ns);
	json_integer(json, "samples_to_ns", (int64_t)selection->exact_to_ns);
	json_optional(json, "live_at_ns", selection->has_live_border, (int64_t)selection->live.ns);
	json_close_object(json);
	if (!profile_has(profile, METRIC_PEAK_BYTES)) {
		json_null(json, "peak");
		return;
	}
	json_open_object(json, "peak");
	json_optional(json, "pid", profile->peak.process,
		      profile->capture->processes[profile->peak.process].pid);
	json_integer(json, "from_ns", (int64_t)profile->peak.from_ns);
	json_integer(json, "to_ns", (int64_t)profile->peak.to_ns);
	json_close_object(json);
}

static void write_sites(yajl_gen json, const struct profile *profile, unsigned limit)
{
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, profile->query->metric);

	json_open_array(json, "sites");
	for (guint i = 0; i < rows_within(sites->len, limit); i++) {
		const struct site_costs *entry = sites->pdata[i];

		json_open_object(json, NULL);
		json_write_site(json, profile->capture, entry->site);
		json_open_object(json, "totals");
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			if (profile_shares_sites(profile, metric))
				json_integer(json, metrics[metric].name, entry->costs.of[metric]);
		json_close_object(json);
		estimates_write_site(json, profile, entry);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_functions(yajl_gen json, const struct profile *profile, unsigned limit,
			    bool by_total)
{
	g_autoptr(function_tree) tree = function_tree_new(
		profile, profile->query->metric, TREE_BY_FUNCTION, !profile->query->keep_wrappers);
	g_autoptr(GArray) functions = function_tree_rank(tree, by_total);

	json_open_array(json, "functions");
	for (guint i = 0; i < rows_within(functions->len, limit); i++) {
		const struct function_costs *entry =
			&g_array_index(functions, struct function_costs, i);

		json_open_object(json, NULL);
		json_write_function(json, profile->capture, entry->function);
		json_string(json, "file", or_null(profile->capture->sources[entry->source].path));
		json_integer(json, "self", entry->self);
		json_integer(json, "total", entry->total);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_sizes(yajl_gen json, const struct profile *profile)
{
	json_open_array(json, "sizes");
	for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++) {
		json_open_object(json, NULL);
		json_integer(json, "min_bytes", i ? (int64_t)capture_size_limits[i - 1] + 1 : 0);
		json_optional(json, "max_bytes", i < CAPTURE_SIZE_CLASSES - 1,
			      (int64_t)capture_size_limits[i]);
		json_integer(json, "allocs", profile->allocs_by_size[i]);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_timeline(yajl_gen json, const struct profile *profile)
{
	json_open_array(json, "timeline");
	for (uint32_t i = profile->selection->from.slice; i < profile->selection->to.slice; i++) {
		if (profile->capture->slices[i].start_ns < profile->capture->run->history_from_ns)
			continue;
		json_open_object(json, NULL);
		json_integer(json, "from_ns", (int64_t)profile->capture->slices[i].start_ns);
		json_integer(json, "to_ns", (int64_t)profile->capture->slices[i].end_ns);
		json_integer(json, "high_bytes", profile->levels[i].high_bytes);
		json_integer(json, "end_bytes", profile->levels[i].end_bytes);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_activity(yajl_gen json, const struct profile *profile)
{
	enum metric metric = activity_metric(profile);

	if (!profile_has(profile, metric)) {
		json_null(json, "activity");
		return;
	}

	g_autofree int64_t *costs = activity_over_time(profile, metric, ACTIVITY_PARTS);

	json_open_array(json, "activity");
	for (unsigned i = 0; i < ACTIVITY_PARTS; i++) {
		json_open_object(json, NULL);
		json_integer(json, "from_ns",
			     (int64_t)activity_border_ns(profile->selection, i, ACTIVITY_PARTS));
		json_integer(
			json, "to_ns",
			(int64_t)activity_border_ns(profile->selection, i + 1, ACTIVITY_PARTS));
		json_integer(json, metrics[metric].name, costs[i]);
		json_close_object(json);
	}
	json_close_array(json);
}

/* Rows with a depth rather than nested objects, since JSON readers limit nesting. */
static void write_outline(yajl_gen json, const struct profile *profile,
			  const struct outline *outline)
{
	json_open_object(json, NULL);
	json_string(json, "direction", outline->request.callers ? "callers" : "callees");
	json_string(json, "of", outline->request.function);
	json_open_array(json, "rows");
	for (guint i = 0; i < outline->rows->len; i++) {
		const struct outline_row *row =
			&g_array_index(outline->rows, struct outline_row, i);

		json_open_object(json, NULL);
		json_integer(json, "depth", row->depth);
		json_write_site(json, profile->capture, row->site);
		json_integer(json, "total", row->total);
		if (!outline->request.callers)
			json_integer(json, "self", row->self);
		json_bool(json, "has_more", row->has_more);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

void json_report_write(FILE *out, const struct profile *profile, unsigned limit, bool by_total,
		       const GPtrArray *outlines)
{
	static const char *const tables[] = { "sites", "functions", "trees" };
	const struct capture *capture = profile->capture;
	yajl_gen json = json_writer_new(out);

	json_open_object(json, NULL);
	json_integer(json, "schema", SCHEMA);
	json_write_command(json, capture->run->command);
	json_string(json, "label", or_null(capture->run->label));
	json_string(json, "streamed_from", or_null(capture->run->streamed_from));
	json_bool(json, "complete", capture->complete);
	json_write_exit(json, capture->run->ending, capture->run->ending_code);
	write_times(json, profile);
	history_write(json, profile);
	json_write_totals(json, "totals", profile, &profile->total, NULL, 0);
	estimates_write(json, profile);
	coverage_json_write(json, profile);
	task_json_write_processes(json, profile);
	task_json_write_tests(json, profile);
	wait_json_write(json, profile, limit);
	memory_json_write(json, profile, limit);
	leak_json_write(json, profile, limit);
	pool_findings_write(json, profile, limit);
	json_string(json, "metric", metrics[profile->query->metric].name);
	if (profile_has(profile, profile->query->metric)) {
		write_sites(json, profile, limit);
		write_functions(json, profile, limit, by_total);
		json_open_array(json, "trees");
		for (guint i = 0; i < outlines->len; i++)
			write_outline(json, profile, outlines->pdata[i]);
		json_close_array(json);
	} else {
		for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
			json_null(json, tables[i]);
	}
	if (profile->heap != MEASURED_NOT) {
		write_sizes(json, profile);
		write_timeline(json, profile);
	} else {
		json_null(json, "sizes");
		json_null(json, "timeline");
	}
	growth_findings_write(json, profile, limit);
	write_activity(json, profile);
	timeline_json_write(json, profile, limit);
	json_close_object(json);
	yajl_gen_free(json);
}
