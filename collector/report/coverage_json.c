#include "collector/report/coverage_json.h"

#include "collector/analysis/coverage.h"
#include "collector/report/json_keys.h"
#include "collector/report/labels.h"
#include "collector/report/pause_findings.h"
#include "collector/report/wait_json.h"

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
	json_optional(json, "left_out", sampling->left_out, sampling->left_out);
	json_optional(json, "sampled_in_kernel", is_known && event->sees_kernel,
		      sampling->sampled_in_kernel);
	json_close_object(json);
}

void coverage_json_write(yajl_gen json, const struct profile *profile)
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
		if (metric_is_of_cpu(metric) && !json_omits_metric(profile, metric))
			write_sampling(json, profile, metric);
	wait_json_write_coverage(json, profile);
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
