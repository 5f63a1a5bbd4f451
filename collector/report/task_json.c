#include "collector/report/task_json.h"

#include "collector/analysis/gate/tests.h"
#include "collector/capture/thread_count.h"
#include "collector/report/estimates.h"
#include "collector/report/json_keys.h"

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
	json_write_totals(json, "totals", profile, &profile->by_thread[index], profile_thread_has,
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
	json_write_exit(json, process->ending, process->ending_code);
	json_integer(json, "start_ns", (int64_t)process->start_ns);
	json_optional(json, "end_ns", process->ended, (int64_t)process->end_ns);
	json_optional(json, "max_rss_bytes", process->rss != CAPTURE_RSS_UNKNOWN,
		      (int64_t)process->peak_rss_bytes);
	json_bool(json, "max_rss_is_final", process->rss == CAPTURE_RSS_FINAL);
	json_string(json, "heap_coverage", extents[profile->process_heaps[index]]);
	json_optional(json, "user_ns", is_charged, (int64_t)process->user_ns);
	json_optional(json, "system_ns", is_charged, (int64_t)process->system_ns);
	json_write_totals(json, "totals", profile, &profile->by_process[index], profile_process_has,
			  index);
	estimates_write_task(json, profile, &profile->by_process[index]);
}

void task_json_write_processes(yajl_gen json, const struct profile *profile)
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
			json_write_totals(json, "of_no_thread", profile,
					  &profile->by_thread[pseudo_threads[i]],
					  profile_process_has, i);
		else
			json_null(json, "of_no_thread");
		json_close_object(json);
	}
	json_close_array(json);
}

void task_json_write_tests(yajl_gen json, const struct profile *profile)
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
		json_write_exit(json, process->ending, process->ending_code);
		json_open_object(json, "totals");
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			if (!json_omits_metric(profile, metric))
				json_optional(json, metrics[metric].name, test->has[metric],
					      test->total.of[metric]);
		json_close_object(json);
		json_close_object(json);
	}
	json_close_array(json);
}
