#include "collector/report/json_report.h"

#include "collector/analysis/activity.h"
#include "collector/analysis/coverage.h"
#include "collector/analysis/function_tree.h"
#include "collector/capture/thread_count.h"
#include "collector/report/estimates.h"
#include "collector/report/growth_findings.h"
#include "collector/report/history.h"
#include "collector/report/json_sites.h"
#include "collector/report/json_waits.h"
#include "collector/report/labels.h"
#include "collector/report/leak_json.h"
#include "collector/report/memory_json.h"
#include "collector/report/pause_findings.h"
#include "collector/report/pool_findings.h"
#include "collector/report/tables.h"
#include "collector/report/timeline_json.h"

enum { SCHEMA = 1, ACTIVITY_PARTS = 100 };

static void write_exit(yajl_gen json, uint32_t ending, uint32_t code)
{
	if (ending != CAPTURE_ENDING_EXIT && ending != CAPTURE_ENDING_SIGNAL) {
		json_null(json, "exit");
		return;
	}
	json_open_object(json, "exit");
	json_optional(json, "code", ending == CAPTURE_ENDING_EXIT, code);
	json_optional(json, "signal", ending == CAPTURE_ENDING_SIGNAL, code);
	json_close_object(json);
}

static bool is_out_of_the_way(const struct profile *profile, enum metric metric)
{
	return metrics[metric].on_request && !profile->samplings[metric].event;
}

/*
 * The metrics, with null where `has` says that one was not measured at `index`. Without `has` they
 * are the whole profile's, which alone lists the events that nobody asked for.
 */
static void write_totals(yajl_gen json, const char *key, const struct profile *profile,
			 const struct costs *costs,
			 bool (*has)(const struct profile *, uint32_t, enum metric), uint32_t index)
{
	json_open_object(json, key);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (!has || !is_out_of_the_way(profile, metric))
			json_optional(json, metrics[metric].name,
				      has ? has(profile, index, metric) :
					    profile_has(profile, metric),
				      costs->of[metric]);
	json_close_object(json);
}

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

static void write_gaps(yajl_gen json, const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	json_open_array(json, "gaps");
	for (const struct capture_gap *gap = capture->gaps + 1;
	     gap < capture->gaps + capture->gap_count; gap++) {
		if (!coverage_has_gap(profile, gap))
			continue;
		json_open_object(json, NULL);
		json_string(json, "kind", gap->kind);
		json_string(json, "reason", gap->reason);
		json_optional(json, "pid", gap->process, capture->processes[gap->process].pid);
		if (gap->process)
			json_write_command(json,
					   selection_command(profile->selection, gap->process));
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_sampling(yajl_gen json, const struct profile *profile, enum metric metric)
{
	static const char *const parts[CAPTURE_FRAME_KINDS] = {
		[CAPTURE_FRAME_CODE] = "sampled",
		[CAPTURE_FRAME_UNSAMPLED] = "unsampled",
		[CAPTURE_FRAME_KERNEL] = "kernel",
		[CAPTURE_FRAME_PROFILER] = "profiler",
	};
	const struct sampling *sampling = &profile->samplings[metric];
	const struct capture_event *event = sampling->event;
	bool ran = sampling_ran(sampling), is_known = profile_has(profile, metric);

	if (!event) {
		json_null(json, metrics[metric].name);
		return;
	}
	json_open_object(json, metrics[metric].name);
	json_string(json, "source", sampling_source(sampling));
	json_string(json, "problem", or_null(event->problem));
	json_optional(json, "frequency_hz", ran, event->frequency);
	json_bool(json, "sees_kernel", event->sees_kernel);
	json_optional(json, "samples", is_known, sampling->samples);
	json_optional(json, "truncated_stacks", is_known, sampling->truncated_samples);
	json_optional(json, "lost_samples", ran, (int64_t)event->lost_samples);
	json_optional(json, "charged", is_known, sampling_charged(sampling));
	for (enum capture_frame_kind kind = 0; kind < CAPTURE_FRAME_KINDS; kind++)
		if (parts[kind])
			json_optional(json, parts[kind], is_known, sampling->by_kind[kind]);
	json_optional(json, "sampled_in_kernel", is_known && event->sees_kernel,
		      sampling->sampled_in_kernel);
	json_close_object(json);
}

static void write_coverage(yajl_gen json, const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const struct sampling *cpu = &profile->samplings[METRIC_CPU];
	g_autofree char *why_incomplete = coverage_why_incomplete(capture);
	g_autoptr(GArray) modules = coverage_nameless_modules(profile);

	json_open_object(json, "coverage");
	json_string(json, "incomplete_reason", why_incomplete);
	json_integer(json, "lost_events", (int64_t)capture->run->lost_events);
	json_integer(json, "truncated_stacks",
		     profile->heap != MEASURED_NOT ? profile->truncated_allocs :
						     cpu->truncated_samples);
	json_string(json, "cpu_source", sampling_source(cpu));
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_is_of_cpu(metric) && !is_out_of_the_way(profile, metric))
			write_sampling(json, profile, metric);
	json_write_wait_coverage(json, profile);
	pause_findings_write(json, profile);
	write_gaps(json, profile);
	json_open_array(json, "modules_without_symbols");
	for (guint i = 0; i < modules->len; i++)
		json_string(
			json, NULL,
			capture->modules[g_array_index(modules, struct nameless_module, i).module]
				.path);
	json_close_array(json);
	json_close_object(json);
}

static void write_thread(yajl_gen json, const struct profile *profile, uint32_t index)
{
	const struct capture *capture = profile->capture;
	const struct capture_thread *thread = &capture->threads[index];

	json_open_object(json, NULL);
	json_optional(json, "tid", !thread->folded, thread->tid);
	json_integer(json, "count", capture_thread_count(thread));
	json_string(json, "name", thread->name);
	json_bool(json, "fiber", thread->is_fiber);
	if (thread->creator) {
		json_open_object(json, "created_by");
		json_integer(json, "tid", capture->threads[thread->creator].tid);
		json_write_site(json, capture, profile_site(profile, thread->creation_node));
		json_close_object(json);
	} else {
		json_null(json, "created_by");
	}
	write_totals(json, "totals", profile, &profile->by_thread[index], profile_thread_has,
		     index);
	estimates_write_task(json, profile, &profile->by_thread[index]);
	json_close_object(json);
}

static void write_process_facts(yajl_gen json, const struct profile *profile, uint32_t index)
{
	static const char *const extents[] = {
		[MEASURED_NOT] = "none", [MEASURED_PARTLY] = "partial", [MEASURED_FULLY] = "full"
	};
	const struct capture_process *process = &profile->capture->processes[index];
	bool is_charged = process->user_ns || process->system_ns ||
			  (profile->capture->run->period && profile_has(profile, METRIC_CPU));

	json_optional(json, "pid", !process->folded, process->pid);
	json_integer(json, "count", MAX(process->folded, 1));
	json_integer(json, "ppid", process->ppid);
	json_write_command(json, selection_command(profile->selection, index));
	write_exit(json, process->ending, process->ending_code);
	json_integer(json, "start_ns", (int64_t)process->start_ns);
	json_optional(json, "end_ns", process->ended, (int64_t)process->end_ns);
	json_optional(json, "max_rss_bytes", process->rss != CAPTURE_RSS_UNKNOWN,
		      (int64_t)process->peak_rss_bytes);
	json_bool(json, "max_rss_is_final", process->rss == CAPTURE_RSS_FINAL);
	json_string(json, "heap_coverage", extents[profile->process_heaps[index]]);
	json_optional(json, "user_ns", is_charged, (int64_t)process->user_ns);
	json_optional(json, "system_ns", is_charged, (int64_t)process->system_ns);
	write_totals(json, "totals", profile, &profile->by_process[index], profile_process_has,
		     index);
	estimates_write_task(json, profile, &profile->by_process[index]);
}

static void write_processes(yajl_gen json, const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree uint32_t *first_threads = g_new0(uint32_t, capture->process_count);
	g_autofree uint32_t *pseudo_threads = g_new0(uint32_t, capture->process_count);
	g_autofree uint32_t *next_threads = g_new0(uint32_t, capture->thread_count);

	for (uint32_t i = capture->thread_count - 1; i > 0; i--) {
		uint32_t *lists = capture->threads[i].tid ? first_threads : pseudo_threads;
		uint32_t *first = &lists[thread_process(capture, i)];

		if (profile->selection->last_threads[i] == i) {
			next_threads[i] = *first;
			*first = i;
		}
	}
	json_open_array(json, "processes");
	for (uint32_t i = 1; i < capture->process_count; i++) {
		if (!profile->selection->last_images[i])
			continue;
		json_open_object(json, NULL);
		write_process_facts(json, profile, i);
		json_open_array(json, "threads");
		for (uint32_t thread = first_threads[i]; thread; thread = next_threads[thread])
			write_thread(json, profile, thread);
		json_close_array(json);
		if (pseudo_threads[i])
			write_totals(json, "of_no_thread", profile,
				     &profile->by_thread[pseudo_threads[i]], profile_process_has,
				     i);
		else
			json_null(json, "of_no_thread");
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_tests(yajl_gen json, const struct profile *profile)
{
	g_autoptr(test_list) list = test_list_new(profile, NULL);

	json_open_array(json, "tests");
	for (guint i = 0; i < list->tests->len; i++) {
		const struct test *test = list->tests->pdata[i];
		const struct capture_process *process = &profile->capture->processes[test->process];

		json_open_object(json, NULL);
		json_string(json, "name", test->name);
		json_integer(json, "repeats", test->repeats);
		json_integer(json, "pid", process->pid);
		write_exit(json, process->ending, process->ending_code);
		json_open_object(json, "totals");
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			if (!is_out_of_the_way(profile, metric))
				json_optional(json, metrics[metric].name, test->has[metric],
					      test->total.of[metric]);
		json_close_object(json);
		json_close_object(json);
	}
	json_close_array(json);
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
	write_exit(json, capture->run->ending, capture->run->ending_code);
	write_times(json, profile);
	history_write(json, profile);
	write_totals(json, "totals", profile, &profile->total, NULL, 0);
	estimates_write(json, profile);
	write_coverage(json, profile);
	write_processes(json, profile);
	write_tests(json, profile);
	json_write_waits(json, profile, limit);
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
