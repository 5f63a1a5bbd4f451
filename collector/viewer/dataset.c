#include "collector/viewer/dataset.h"

#include "collector/analysis/coverage.h"
#include "collector/analysis/estimate.h"
#include "collector/analysis/gate/tests.h"
#include "collector/analysis/memory_split.h"
#include "collector/base/text.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"

enum { COMMAND_WIDTH = 2000, BRIEF_WIDTH = 72 };

static void add_run(struct dataset *set, const char *path)
{
	const struct profile *profile = set->profile;
	const struct selection *selection = profile->selection;
	g_autoptr(pack_table) table = pack_table_begin(
		set->pack, "run",
		"$file $program $metric duration from to hasLive liveSlice liveTime "
		"peakProcess showsIdle since sampleBytes");

	pack_text(table, path ? text_basename(path) : NULL);
	pack_text_take(table, label_program(set->capture->run->command));
	pack_text(table,
		  profile->query->cpu_may_stand_in ? NULL : metrics[profile->query->metric].name);
	PACK(table, selection->duration_ns, selection->exact_from_ns, selection->exact_to_ns,
	     selection->has_live_border, selection->live.slice, selection->live.ns,
	     profile->peak.process, profile->query->idle == IDLE_RANKED,
	     selection_history_ns(selection), set->capture->run->sample_bytes);
}

static const char *family_of(enum metric metric)
{
	switch (metrics[metric].source) {
	case METRIC_SOURCE_HEAP:
		return "heap";
	case METRIC_SOURCE_SAMPLES:
		return "cpu";
	case METRIC_SOURCE_WAITS:
		return "waits";
	case METRIC_SOURCE_LOCKS:
		return "locks";
	case METRIC_SOURCE_LEAKS:
		return "leaks";
	default:
		return "instant";
	}
}

static void add_metrics(struct dataset *set)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "count", [UNIT_BYTES] = "bytes", [UNIT_NANOSECONDS] = "time"
	};
	const struct profile *profile = set->profile;
	g_autoptr(pack_table) table = pack_table_begin(
		set->pack, "metrics",
		"$name $help $unit $family $moment $whyNot extent total isEstimate error");

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		const struct metric_info *info = &metrics[metric];
		bool is_known = profile_has(profile, metric);
		bool is_expected = !info->on_request || profile->samplings[metric].event;

		pack_text(table, info->name);
		pack_text(table, info->help);
		pack_text(table, units[info->unit]);
		pack_text(table, family_of(metric));
		pack_text_take(table, is_known ? moment_of_metric(profile, metric) : NULL);
		pack_text(table, !is_known && is_expected ?
					 coverage_why_not_measured(profile, metric) :
					 NULL);
		PACK(table, profile_extent(profile, metric), profile->total.of[metric],
		     estimate_concerns(profile, metric),
		     estimate_concerns(profile, metric) ? estimate_error_of_total(profile, metric) :
							  0);
	}
}

/* A bit for each metric that is known there. */
static int64_t known_metrics(const struct profile *profile, uint32_t index,
			     bool (*has)(const struct profile *, uint32_t, enum metric))
{
	int64_t known = 0;

	G_STATIC_ASSERT(METRIC_COUNT < 32);
	for (enum metric metric = 0; index && metric < METRIC_COUNT; metric++)
		known |= (int64_t)has(profile, index, metric) << metric;
	return known;
}

static void add_processes(struct dataset *set)
{
	const struct selection *selection = set->profile->selection;
	g_autoptr(pack_table) table = pack_table_begin(
		set->pack, "processes",
		"$program $command $brief $ending +pid start end peakRss rssIsFinal known cpu folded");

	for (uint32_t i = 0; i < set->capture->process_count; i++) {
		const struct capture_process *process = &set->capture->processes[i];
		struct capture_command command = selection_command(selection, i);
		bool is_shown = i && selection->last_images[i];

		pack_text_take(table, is_shown ? label_program(command) : NULL);
		pack_text_take(table,
			       is_shown ? label_command(command, COMMAND_WIDTH, true) : NULL);
		pack_text_take(table, is_shown ? label_command(command, BRIEF_WIDTH, true) : NULL);
		pack_text(table, label_ending(process->ending, process->ending_code).text);
		PACK(table, is_shown ? process->pid : 0, process->start_ns,
		     process->start_ns + process_life_ns(set->capture, i),
		     process->rss == CAPTURE_RSS_UNKNOWN ? 0 : process->peak_rss_bytes,
		     process->rss == CAPTURE_RSS_FINAL,
		     known_metrics(set->profile, i, profile_process_has),
		     set->profile->by_process[i].of[METRIC_CPU], process->folded);
	}
}

static void add_threads(struct dataset *set)
{
	const struct capture *capture = set->capture;
	const struct selection *selection = set->profile->selection;
	g_autoptr(pack_table) images = pack_table_begin(set->pack, "images", "+process selected");
	g_autoptr(pack_table) threads = pack_table_begin(
		set->pack, "threads", "$name +tid +image +last isFiber known folded");

	for (uint32_t i = 0; i < capture->image_count; i++)
		PACK(images, capture->images[i].process, selection->images[i]);
	for (uint32_t i = 0; i < capture->thread_count; i++) {
		const struct capture_thread *thread = &capture->threads[i];

		pack_text(threads, selection->last_threads[i] ? thread->name : NULL);
		PACK(threads, thread->tid, thread->image, selection->last_threads[i],
		     thread->is_fiber, known_metrics(set->profile, i, profile_thread_has),
		     thread->folded);
	}
}

static void add_tests(struct dataset *set)
{
	g_autoptr(test_list) list = test_list_new(set->profile, NULL);
	g_autoptr(pack_table) tests =
		pack_table_begin(set->pack, "tests", "$name repeats process known");
	g_autoptr(pack_table) images = pack_table_begin(set->pack, "testImages", "test +image");
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
	g_autoptr(pack_table) costs = pack_table_begin(set->pack, "testCosts", "cost");

	for (guint i = 0; test_list_is_suite(list) && i < list->tests->len; i++) {
		const struct test *test = list->tests->pdata[i];
		int64_t known = 0;

		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			known |= (int64_t)test->has[metric] << metric;
		pack_text(tests, test->name);
		PACK(tests, test->repeats, test->process, known);
		pack_numbers(costs, test->total.of, METRIC_COUNT);
		g_hash_table_insert(numbers, (void *)test, GUINT_TO_POINTER(i));
	}
	for (uint32_t i = 1; test_list_is_suite(list) && i < set->capture->image_count; i++)
		if (list->by_image[i])
			PACK(images,
			     GPOINTER_TO_UINT(
				     g_hash_table_lookup(numbers, list->by_image[i]->test)),
			     i);
}

static void add_readings(struct dataset *set)
{
	const struct capture *capture = set->capture;
	g_autoptr(pack_table) table =
		pack_table_begin(set->pack, "readings", "process +time bytes isOverall");

	for (uint32_t i = 1; i < capture->reading_count; i++) {
		const struct capture_reading *reading = &capture->readings[i];
		bool is_overall = memory_has_reading(set->profile, reading);

		if (is_overall ||
		    (reading->process && set->profile->selection->last_images[reading->process]))
			PACK(table, reading->process, reading->time_ns, reading->bytes, is_overall);
	}
}

static void add_pauses(struct dataset *set)
{
	g_autoptr(pack_table) table = pack_table_begin(set->pack, "pauses", "+start +end");

	for (uint32_t i = 1; i < set->capture->pause_count; i++)
		PACK(table, set->capture->pauses[i].start_ns, set->capture->pauses[i].end_ns);
}

void dataset_write(struct pack *pack, struct html_subject subject, const struct profile *other,
		   const struct html_options *options)
{
	const struct capture *capture = subject.profile->capture;
	g_autofree int64_t *in_heap = g_new0(int64_t, capture->account_count);
	g_autofree int64_t *in_samples = g_new0(int64_t, capture->account_count);
	g_autofree bool *functions = g_new0(bool, capture->function_count);
	g_autofree bool *sources = g_new0(bool, capture->source_count);
	struct dataset set = { pack,	   subject.profile, capture, in_heap,
			       in_samples, functions,	    sources };

	add_run(&set, subject.path);
	add_metrics(&set);
	dataset_add_chance(&set, other);
	add_processes(&set);
	add_threads(&set);
	add_tests(&set);
	add_readings(&set);
	add_pauses(&set);
	dataset_add_findings(&set);
	dataset_add_costs(&set);
	dataset_add_waits(&set);
	dataset_add_items(&set);
	dataset_add_stacks(&set);
	dataset_add_names(&set, other, options);
}
