#include "collector/capture/merge.h"

#include <inttypes.h>

#include "collector/base/error.h"
#include "collector/capture/copy.h"
#include "collector/capture/format.h"
#include "collector/capture/pool_view.h"
#include "collector/capture/storage.h"

enum { PART_ALIGNMENT_NS = 1000 * 1000 };

struct merge {
	struct capture_writer *writer;
	struct copier *copier;
	GStringChunk *strings;
	GHashTable *paths_of_runs; /* by a run's start and pid */
	const char *first_path;
	struct capture_run run;
	GArray *events;		   /* of struct capture_event, from index 1 of the result */
	GHashTable *event_indexes; /* by name */
	uint64_t highest_bytes[CAPTURE_SUBJECTS]; /* of the whole tree's snapshots so far */
};

struct merge *merge_new(struct capture_writer *writer)
{
	struct merge *merge = g_new0(struct merge, 1);

	merge->writer = writer;
	merge->copier = copier_new(writer);
	merge->strings = g_string_chunk_new(1024);
	merge->paths_of_runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merge->events = g_array_new(FALSE, FALSE, sizeof(struct capture_event));
	merge->event_indexes = g_hash_table_new(g_str_hash, g_str_equal);
	return merge;
}

void merge_free(struct merge *merge)
{
	copier_free(merge->copier);
	g_string_chunk_free(merge->strings);
	g_hash_table_unref(merge->paths_of_runs);
	g_array_unref(merge->events);
	g_hash_table_unref(merge->event_indexes);
	g_free(merge);
}

static const char *keep_text(struct merge *merge, const char *text)
{
	return g_string_chunk_insert_const(merge->strings, text);
}

static bool add_part(struct merge *merge, struct capture_part part, const char *path,
		     GError **error)
{
	char *key = g_strdup_printf("%" PRIu64 " %u", part.start_unix_ns, part.pid);
	const char *earlier = g_hash_table_lookup(merge->paths_of_runs, key);

	g_hash_table_insert(merge->paths_of_runs, key, (char *)keep_text(merge, path));
	if (earlier)
		return error_set(
			error,
			"%s and %s hold the same run, which would count twice; leave one out",
			earlier, path);
	part.start_ns += merge->run.duration_ns;
	capture_add_part(merge->writer, &part);
	return true;
}

static bool add_period(struct merge *merge, const struct capture_run *run, const char *path,
		       GError **error)
{
	char *key = g_strdup_printf("periods %u %.*s", run->pid, (int)run->command.size,
				    run->command.size ? run->command.bytes : "");
	const char *earlier = g_hash_table_lookup(merge->paths_of_runs, key);

	g_hash_table_insert(merge->paths_of_runs, key, (char *)keep_text(merge, path));
	return !earlier ||
	       error_set(
		       error,
		       "%s and %s are periods of one run, whose live blocks would count twice; compare them with `prof diff`",
		       earlier, path);
}

static bool add_parts(struct merge *merge, const struct capture *capture, const char *path,
		      GError **error)
{
	const struct capture_run *run = capture->run;

	if (run->period && !add_period(merge, run, path, error))
		return false;
	for (uint32_t i = 1; i < capture->part_count; i++)
		if (!add_part(merge, capture->parts[i], path, error))
			return false;
	return capture->part_count > 1 ||
	       add_part(merge,
			(struct capture_part){ run->command, run->start_unix_ns, 0,
					       run->duration_ns, run->pid },
			path, error);
}

static bool refuse_unlike(const char *what, const char *with, const char *without, GError **error)
{
	return error_set(
		error,
		"%s was measured in %s but not in %s, so a sum would mislead; record both with the same options",
		what, with, without);
}

/* The name of an event that only the first list has measured, or NULL. */
static const char *event_missing(const struct capture_event *first, size_t first_count,
				 const struct capture_event *second, size_t second_count)
{
	g_autoptr(GHashTable) measured = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < second_count; i++)
		if (second[i].sampler != CAPTURE_SAMPLER_NONE)
			g_hash_table_add(measured, (char *)second[i].name);
	for (size_t i = 0; i < first_count; i++)
		if (first[i].sampler != CAPTURE_SAMPLER_NONE &&
		    !g_hash_table_contains(measured, first[i].name))
			return first[i].name;
	return NULL;
}

static bool check_alike(const struct merge *merge, const struct capture *capture, const char *path,
			GError **error)
{
	const struct capture_event *ours = (const void *)merge->events->data;
	const struct capture_event *theirs = capture->events + 1;
	size_t our_count = merge->events->len, their_count = capture->event_count - 1;
	const char *name;

	if (capture->run->seeks_leaks != merge->run.seeks_leaks)
		return merge->run.seeks_leaks ?
			       refuse_unlike("leaked memory", merge->first_path, path, error) :
			       refuse_unlike("leaked memory", path, merge->first_path, error);
	if (capture->run->heap_off != merge->run.heap_off)
		return merge->run.heap_off ?
			       refuse_unlike("the heap", path, merge->first_path, error) :
			       refuse_unlike("the heap", merge->first_path, path, error);
	if (capture->run->sample_bytes != merge->run.sample_bytes)
		return error_set(
			error,
			"%s and %s did not sample the heap alike, so a sum would have no known error; record both with the same --heap and --sample-bytes",
			merge->first_path, path);
	if ((name = event_missing(ours, our_count, theirs, their_count)))
		return refuse_unlike(name, merge->first_path, path, error);
	if ((name = event_missing(theirs, their_count, ours, our_count)))
		return refuse_unlike(name, path, merge->first_path, error);
	return true;
}

/* The result describes each event as the first run did. */
static void add_events(struct merge *merge, const struct capture *capture)
{
	for (uint32_t i = 1; i < capture->event_count; i++) {
		struct capture_event event = capture->events[i];
		uint32_t index =
			GPOINTER_TO_UINT(g_hash_table_lookup(merge->event_indexes, event.name));

		if (!index) {
			event.name = keep_text(merge, event.name);
			event.problem = keep_text(merge, event.problem);
			g_array_append_val(merge->events, event);
			index = capture_add_event(merge->writer, &event);
			g_hash_table_insert(merge->event_indexes, (char *)event.name,
					    GUINT_TO_POINTER(index));
		} else if (event.lost_samples) {
			struct capture_event *sum =
				&g_array_index(merge->events, struct capture_event, index - 1);

			sum->lost_samples += event.lost_samples;
			capture_update_event(merge->writer, index, sum);
		}
		copier_assign(merge->copier, CAPTURE_EVENT, i, index);
	}
}

static void adopt_run(struct merge *merge, const struct capture_run *run, const char *path)
{
	merge->first_path = keep_text(merge, path);
	merge->run = *run;
	merge->run.command.bytes =
		g_string_chunk_insert_len(merge->strings, run->command.bytes, run->command.size);
	merge->run.label = keep_text(merge, run->label);
	merge->run.streamed_from = keep_text(merge, run->streamed_from);
	merge->run.recorder = keep_text(merge, run->recorder);
	merge->run.duration_ns = merge->run.lost_events = 0;
	merge->run.period = merge->run.running = 0;
}

static bool has_failed(const struct capture_run *run)
{
	return run->ending != CAPTURE_ENDING_EXIT || run->ending_code;
}

/* The result ends as the first run that failed. */
static void add_run(struct merge *merge, const struct capture *capture, const char *path,
		    uint64_t duration_ns)
{
	const struct capture_run *run = capture->run;
	struct capture_run *sum = &merge->run;

	if (!has_failed(sum)) {
		sum->ending = run->ending;
		sum->ending_code = run->ending_code;
	}
	if (!g_str_equal(sum->label, run->label))
		sum->label = "";
	sum->start_unix_ns = MIN(sum->start_unix_ns, run->start_unix_ns);
	sum->lost_events += run->lost_events;
	if (run->history_from_ns) {
		sum->history_from_ns = sum->duration_ns + run->history_from_ns;
		sum->keep_bytes = run->keep_bytes;
		sum->keep_cause = run->keep_cause;
	}
	sum->interrupted |= run->interrupted || capture->cut_reason;
	sum->duration_ns += duration_ns + PART_ALIGNMENT_NS - duration_ns % PART_ALIGNMENT_NS;
	if (capture->cut_reason) {
		g_autofree char *reason =
			g_strdup_printf("%s was merged although %s", path, capture->cut_reason);

		capture_add_gap(merge->writer, &(struct capture_gap){ .kind = "incomplete-part",
								      .reason = reason });
	}
	if (run->running || run->period) {
		g_autofree char *reason = g_strdup_printf(
			"%s was merged although it holds only a part of its run", path);

		capture_add_gap(merge->writer, &(struct capture_gap){ .kind = MERGE_GAP_PART_OF_RUN,
								      .reason = reason });
	}
}

static uint64_t duration_with_pools(const struct capture *capture)
{
	uint64_t end_ns = capture_duration_ns(capture);

	for (uint32_t i = 0; i < capture->pool_slice_count; i++)
		end_ns = MAX(end_ns, capture->pool_slices[i].end_ns);
	return end_ns;
}

/* What was still running must not seem to go on through the runs that follow. */
static void bound_processes(struct capture *capture, uint64_t end_ns)
{
	GArray *table = capture->storage->tables[CAPTURE_PROCESS];

	for (guint i = 1; i < table->len; i++) {
		struct capture_process *process = &g_array_index(table, struct capture_process, i);

		if (!process->ended && !process->end_ns)
			process->end_ns = end_ns;
	}
}

static void end_readings(struct merge *merge, const struct capture *capture, uint64_t end_ns)
{
	g_autofree uint64_t *last_bytes = g_new0(uint64_t, capture->process_count);

	for (uint32_t i = 1; i < capture->reading_count; i++)
		last_bytes[capture->readings[i].process] = capture->readings[i].bytes;
	for (uint32_t i = 0; i < capture->process_count; i++) {
		struct capture_reading nothing = {
			.process = copier_entry(merge->copier, CAPTURE_PROCESS, i),
			.time_ns = merge->run.duration_ns + end_ns,
		};

		if (last_bytes[i] && !capture->processes[i].ended)
			capture_add_reading(merge->writer, &nothing);
	}
}

/* A last slice, in which the images that are still part of the tree's heap leave it. */
static void end_heap(struct merge *merge, const struct capture *capture, uint64_t end_ns)
{
	g_autofree bool *is_counted = g_new0(bool, capture->image_count);
	g_autoptr(GArray) leaving = g_array_new(FALSE, FALSE, sizeof(struct capture_heap_image));

	for (const struct capture_slice *slice = capture->slices;
	     slice < capture->slices + capture->slice_count; slice++)
		for (uint32_t i = 0; i < slice->image_count; i++)
			is_counted[slice->images[i].image] = slice->images[i].counted_at_end;
	for (uint32_t i = 1; i < capture->image_count; i++)
		if (is_counted[i])
			g_array_append_vals(
				leaving,
				&(struct capture_heap_image){ .image = i, .counted_at_peak = true },
				1);
	if (leaving->len)
		copier_slice(
			merge->copier,
			&(struct capture_slice){
				.start_ns = end_ns,
				.end_ns = end_ns,
				.peak_bytes = capture->slices[capture->slice_count - 1].end_bytes,
				.images = (const void *)leaving->data,
				.image_count = leaving->len,
				.pool = capture->viewed_pool,
			});
}

static void add_pools(struct merge *merge, const struct capture *capture, uint64_t end_ns)
{
	for (uint32_t i = 0; i < capture->pool_slice_count; i++)
		copier_slice(merge->copier, &capture->pool_slices[i]);
	for (uint32_t i = 1; i < capture->pool_count; i++) {
		g_autofree struct capture *view = pool_view_new(capture, i);

		end_heap(merge, view, end_ns);
	}
}

/* Of the whole tree's, each of which replaces the one before, only a higher one goes in. */
static void add_snapshots(struct merge *merge, const struct capture *capture)
{
	const struct capture_snapshot *of_tree[CAPTURE_SUBJECTS] = { 0 };

	for (uint32_t i = 1; i < capture->snapshot_count; i++) {
		const struct capture_snapshot *snapshot = &capture->snapshots[i];

		if (snapshot->image)
			copier_snapshot(merge->copier, snapshot);
		else if (snapshot->subject < CAPTURE_SUBJECTS)
			of_tree[snapshot->subject] = snapshot;
	}
	for (unsigned subject = 0; subject < CAPTURE_SUBJECTS; subject++) {
		const struct capture_snapshot *snapshot = of_tree[subject];
		uint64_t bytes = snapshot ? snapshot_bytes(capture, snapshot) : 0;

		if (snapshot && bytes >= merge->highest_bytes[subject]) {
			merge->highest_bytes[subject] = bytes;
			copier_snapshot(merge->copier, snapshot);
		}
	}
}

/* Whether each entry of the table goes over as it is, in its order. */
static bool is_copied_whole(enum capture_kind kind)
{
	return format_tables[kind].fields && kind != CAPTURE_RUN && kind != CAPTURE_PART &&
	       kind != CAPTURE_FUNCTION && kind != CAPTURE_PLACE && kind != CAPTURE_HOLDING &&
	       kind != CAPTURE_SNAPSHOT;
}

static void copy_contents(struct merge *merge, const struct capture *capture)
{
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		if (is_copied_whole(kind))
			copier_table(merge->copier, kind);
	copier_table(merge->copier, CAPTURE_ACCOUNT);
	add_snapshots(merge, capture);
	for (uint32_t i = 1; i < capture->sample_count; i++)
		copier_sample(merge->copier, &capture->samples[i]);
	for (uint32_t i = 1; i < capture->stretch_count; i++)
		copier_stretch(merge->copier, &capture->stretches[i]);
	for (uint32_t i = 0; i < capture->slice_count; i++)
		copier_slice(merge->copier, &capture->slices[i]);
	for (uint32_t i = 0; i < capture->batch_count; i++)
		copier_batch(merge->copier, &capture->batches[i]);
}

bool merge_add(struct merge *merge, const char *path, GError **error)
{
	g_autoptr(capture) capture = capture_open(path, error);

	if (!capture)
		return false;
	if (!merge->first_path)
		adopt_run(merge, capture->run, path);
	else if (!check_alike(merge, capture, path, error))
		return false;
	if (!add_parts(merge, capture, path, error))
		return false;

	uint64_t end_ns = duration_with_pools(capture);

	bound_processes(capture, end_ns);
	copier_begin(merge->copier, capture, merge->run.duration_ns);
	add_events(merge, capture);
	copy_contents(merge, capture);
	end_readings(merge, capture, end_ns);
	end_heap(merge, capture, end_ns);
	add_pools(merge, capture, end_ns);
	copier_end(merge->copier);
	add_run(merge, capture, path, end_ns);
	return true;
}

void merge_finish(struct merge *merge)
{
	merge->run.closed = true;
	capture_add_run(merge->writer, &merge->run);
}
