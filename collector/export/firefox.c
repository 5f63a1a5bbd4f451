/* The Firefox Profiler's processed format, version 60. Later readers upgrade it as they load it. */
#include "collector/analysis/activity.h"
#include "collector/export/curves.h"
#include "collector/export/firefox_markers.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/export/writers.h"

static const char *const weight_types[] = {
	[UNIT_COUNT] = "samples", [UNIT_BYTES] = "bytes", [UNIT_NANOSECONDS] = "tracing-ms"
};

struct writer {
	FILE *out;
	const struct profile *profile;
	const struct stacks *stacks;
	const struct firefox_strings *strings;
	const GPtrArray *lanes;
	/* A thread has samples of one metric. Each of the others is a thread of the whole run. */
	enum metric of_threads;
	struct metric_list of_run;
};

/* The members that tables of samples and of allocations share. */
static void put_charges(const struct writer *writer, const char *key, enum metric metric,
			struct charge_run run)
{
	const uint32_t *leaves = stacks_leaves(writer->stacks, metric);
	bool is_time = metrics[metric].unit == UNIT_NANOSECONDS;
	FILE *out = writer->out;

	put_json(out, ",\n", key);
	put_integer(out, ":{\"length\":", (int64_t)run.count);
	put_json(out, ",\"weightType\":", weight_types[metrics[metric].unit]);
	firefox_open_column(out, "time");
	for (size_t i = 0; i < run.count; i++)
		put_ms(out, comma(i), (int64_t)run.first[i].end_ns);
	put(out, "]");
	firefox_open_column(out, "stack");
	for (size_t i = 0; i < run.count; i++)
		put_integer(out, comma(i), firefox_stack(leaves[run.first[i].account]));
	put(out, "]");
	firefox_open_column(out, "weight");
	for (size_t i = 0; i < run.count; i++)
		(is_time ? put_ms : put_integer)(out, comma(i), run.first[i].cost);
	put(out, "]");
}

/* With the CPU time of each sample, the graph of a thread is empty where it did not run. */
static void put_samples(const struct writer *writer, enum metric metric, struct charge_run run)
{
	put_charges(writer, "samples", metric, run);
	if (run.count && (metric == METRIC_CPU || metric == METRIC_WALL)) {
		firefox_open_column(writer->out, "threadCPUDelta");
		for (size_t i = 0; i < run.count; i++)
			put_integer(writer->out, comma(i),
				    run.first[i].is_cpu ? run.first[i].cost : 0);
		put(writer->out, "]");
	}
	put(writer->out, "}");
}

static void put_time_if(FILE *out, const char *before, bool is_known, uint64_t ns)
{
	if (is_known)
		put_ms(out, before, (int64_t)ns);
	else
		fprintf(out, "%snull", before);
}

static void open_thread(const struct writer *writer, const struct lane *lane, const char *name,
			uint32_t tid)
{
	const struct capture *capture = writer->profile->capture;
	const struct selection *selection = writer->profile->selection;
	const struct capture_process *process = &capture->processes[lane->process];
	bool is_main = lane->is_first && tid == lane->tid;
	uint64_t start_ns = is_main ? process->start_ns : capture->threads[lane->thread].start_ns;
	FILE *out = writer->out;

	put(out, comma(lane != writer->lanes->pdata[0] || tid != lane->tid));
	put_json(out, "\n{\"processType\":\"default\",\"pausedRanges\":[],\"name\":", name);
	put_json(out, ",\"processName\":", lane->process_name);
	put(out, is_main ? ",\"isMainThread\":true" : ",\"isMainThread\":false");
	put_integer(out, ",\"pid\":\"", lane->pid);
	put_integer(out, "\",\"tid\":", tid);
	put_ms(out,
	       ",\"processStartupTime\":", (int64_t)selection_clamp(selection, process->start_ns));
	put_time_if(out, ",\"processShutdownTime\":", process->ended,
		    selection_clamp(selection, process->end_ns));
	put_ms(out, ",\"registerTime\":", (int64_t)selection_clamp(selection, start_ns));
	put(out, ",\"unregisterTime\":null");
}

static void put_lanes(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	g_auto(charges) samples = charges_new(profile, writer->of_threads, true);
	g_auto(charges) allocations = charges_new(profile, METRIC_ALLOC_BYTES, true);
	g_auto(charges) waits = charges_of_waits(profile);
	g_autoptr(GHashTable) rss = curves_of_rss(profile);

	for (guint i = 0; i < writer->lanes->len && !ferror(writer->out); i++) {
		const struct lane *lane = writer->lanes->pdata[i];
		struct charge_run allocated = lane_charges(lane, &allocations);

		open_thread(writer, lane, lane->name, lane->tid);
		put_samples(writer, writer->of_threads, lane_charges(lane, &samples));
		if (allocated.count) {
			put_charges(writer, "nativeAllocations", METRIC_ALLOC_BYTES, allocated);
			put(writer->out, "}");
		}
		firefox_put_markers(writer->out, writer->stacks, writer->strings,
				    (struct firefox_markers){
					    lane, lane_charges(lane, &waits),
					    lane->is_first ? curve_of(rss, lane->process) : NULL });
		put(writer->out, "}");
	}
}

static void put_metrics(const struct writer *writer)
{
	const struct lane *whole_run = writer->lanes->pdata[writer->lanes->len - 1];

	for (unsigned i = 0; i < writer->of_run.count && !ferror(writer->out); i++) {
		enum metric metric = writer->of_run.of[i];
		g_auto(charges) charges = charges_new(writer->profile, metric, false);
		g_autofree char *name = title_of_metric(writer->profile, metric);

		/* That lane's id is made up, and is the highest. */
		open_thread(writer, whole_run, name, whole_run->tid + 1 + i);
		put_charges(writer, "samples", metric, charges_of_thread(&charges, 0));
		put(writer->out, "}");
		firefox_put_markers(writer->out, writer->stacks, writer->strings,
				    (struct firefox_markers){ 0 });
		put(writer->out, "}");
	}
}

/* The counts are differences, and the reader takes the first for zero. Each level has two. */
static void put_heap(const struct writer *writer, guint thread, const char *name,
		     const GArray *curve)
{
	const struct lane *lane = writer->lanes->pdata[thread];
	const struct point *points = (const struct point *)curve->data;
	FILE *out = writer->out;
	g_autofree char *description = g_strconcat("Live bytes of the ", name, NULL);

	put_json(out, "\n{\"category\":\"Memory\",\"name\":", name);
	put_json(out, ",\"description\":", description);
	put_integer(out, ",\"mainThreadIndex\":", thread);
	put_integer(out, ",\"pid\":\"", lane->pid);
	put_integer(out, "\",\"samples\":{\"length\":", 2 * (int64_t)curve->len + 1);
	put_ms(out, ",\"time\":[", (int64_t)points[0].ns);
	for (guint i = 0; i < curve->len; i++) {
		put_ms(out, ",", (int64_t)points[i].ns);
		put_ms(out, ",", (int64_t)curve_level_end(curve, i, writer->profile->selection));
	}
	put(out, "],\"count\":[0");
	for (guint i = 0; i < curve->len; i++) {
		put_integer(out, ",",
			    cost_difference(points[i].bytes, i ? points[i - 1].bytes : 0));
		put(out, ",0");
	}
	put(out, "]}}");
}

static void put_heaps(const struct writer *writer)
{
	g_autoptr(GArray) heaps = curves_of_heaps(writer->profile);
	size_t count = 0;

	firefox_open_column(writer->out, "counters");
	for (guint i = 0; i < writer->lanes->len; i++) {
		const struct lane *lane = writer->lanes->pdata[i];

		for (guint j = 0; lane->is_first && j < heaps->len; j++) {
			struct heap_curves heap = g_array_index(heaps, struct heap_curves, j);
			const GArray *curve = curve_of(heap.by_process, lane->process);

			if (curve) {
				put(writer->out, comma(count++));
				put_heap(writer, i, heap.name, curve);
			}
		}
	}
	put(writer->out, "]");
}

static void put_notes(const struct writer *writer)
{
	g_auto(GStrv) notes = notes_new(writer->profile, writer->stacks->metrics);

	put_json(writer->out,
		 ",\"extra\":[{\"label\":\"prof " PROF_VERSION "\",\"entries\":["
		 "{\"label\":\"Samples of threads\",\"format\":\"string\",\"value\":",
		 profile_has(writer->profile, writer->of_threads) ?
			 metrics[writer->of_threads].name :
			 "not measured");
	for (char **note = notes; *note; note++)
		put_json(writer->out,
			 "},{\"label\":\"Note\",\"format\":\"string\",\"value\":", *note);
	put(writer->out, "}]}]");
}

/* The reader would go by CPU time, and hide what has only zones or another metric. */
static void put_opening_view(const struct writer *writer)
{
	enum { MAX_VISIBLE_LANES = 50 };
	const struct profile *profile = writer->profile;
	int64_t total = profile->total.of[writer->of_threads], highest = 0;
	guint selected = 0, visible = 0;

	put(writer->out, ",\"initialVisibleThreads\":[0");
	for (guint i = 0; i < writer->lanes->len; i++) {
		const struct lane *lane = writer->lanes->pdata[i];
		int64_t cost =
			lane->thread ? profile->by_thread[lane->thread].of[writer->of_threads] : 0;
		bool matters = lane_has_items(lane) || (cost && cost_reaches(cost, total, 1));

		if (i && (cost > highest || (matters && visible++ < MAX_VISIBLE_LANES)))
			put_integer(writer->out, ",", i);
		selected = cost > highest ? i : selected;
		highest = MAX(highest, cost);
	}
	for (unsigned i = 0; i < writer->of_run.count; i++) {
		enum metric metric = writer->of_run.of[i];
		bool is_asked = metric == profile->query->metric;

		if (is_asked || (metrics[metric].column_rank && profile->total.of[metric]))
			put_integer(writer->out, ",", writer->lanes->len + i);
		if (is_asked && !(profile->query->cpu_may_stand_in && highest))
			selected = writer->lanes->len + i;
	}
	fprintf(writer->out, "],\"initialSelectedThreads\":[%u]", selected);
}

static void put_meta(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct capture_event *cpu = profile->samplings[METRIC_CPU].event;
	g_autofree char *command = title_of_run(profile->capture);
	FILE *out = writer->out;

	/* Without `symbolicated`, the reader asks a server for symbols. */
	put_json(
		out,
		"{\"meta\":{\"version\":32,\"preprocessedProfileVersion\":60,\"processType\":0,"
		"\"stackwalk\":1,\"symbolicated\":true,\"usesOnlyOneStackType\":true,"
		"\"sourceCodeIsNotOnSearchfox\":true,\"keepProfileThreadOrder\":true,"
		"\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
		"\"product\":",
		command);
	put_ms(out, ",\"interval\":", 1000000000 / (cpu && cpu->frequency ? cpu->frequency : 1000));
	put_ms(out, ",\"startTime\":", (int64_t)profile->capture->run->start_unix_ns);
	put_ms(out, ",\"profilingStartTime\":", (int64_t)profile->selection->exact_from_ns);
	/* The reader's range leaves out its very end. */
	put_ms(out,
	       ",\"profilingEndTime\":", cost_sum((int64_t)profile->selection->exact_to_ns, 1000));
	put_opening_view(writer);
	firefox_put_categories(out);
	firefox_put_marker_schemas(out);
	put_notes(writer);
	put(out, "}");
}

void firefox_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct stacks *stacks = job->stacks;
	g_auto(firefox_strings) strings = firefox_strings_new();
	g_autoptr(GPtrArray) lanes = lanes_new(profile, TIMELINE_ALL);
	struct writer writer = { out,	   profile, stacks,
				 &strings, lanes,   .of_threads = activity_metric(profile) };

	for (unsigned i = 0; i < stacks->metrics.count; i++)
		if (stacks->metrics.of[i] != writer.of_threads)
			writer.of_run.of[writer.of_run.count++] = stacks->metrics.of[i];
	put_meta(&writer);
	firefox_open_column(out, "threads");
	put_lanes(&writer);
	put_metrics(&writer);
	put(out, "]");
	put_heaps(&writer);
	firefox_put_tables(out, stacks, &strings);
	put(out, "}\n");
}
