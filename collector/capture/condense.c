#include "collector/capture/condense.h"

#include "collector/base/error.h"
#include "collector/base/pairs.h"
#include "collector/capture/condense_job.h"
#include "collector/capture/fold.h"
#include "collector/capture/storage.h"

/* Every entry stays, under its index. */
static void keep_all(struct job *job, enum capture_kind kind)
{
	const struct capture *capture = job->capture;
	const GArray *table = capture->storage->tables[kind];
	uint32_t count = table->len;

	if (kind == CAPTURE_FUNCTION || kind == CAPTURE_PLACE)
		count -= capture->place_count - capture->stored_place_count;
	for (uint32_t i = 1; i < count; i++)
		job_put(job, kind, table->data + i * format_tables[kind].entry_size);
}

static void write_run(struct job *job, G_GNUC_UNUSED enum capture_kind kind)
{
	struct condensing *condensing = job->condensing;
	struct capture_run run = *job->capture->run;

	run.history_from_ns = condensing->border_ns =
		MAX(condensing->border_ns, run.history_from_ns);
	if (condensing->starts_period) {
		run.start_unix_ns += condensing->border_ns;
		run.period++;
		run.duration_ns = run.history_from_ns = run.lost_events = 0;
		run.closed = run.running = false;
	}
	capture_add_run(condensing->to, &run);
}

/* By image and then subject: the snapshot that no later one has replaced. */
static uint32_t *find_latest_snapshots(const struct capture *capture)
{
	uint32_t *latest = g_new0(uint32_t, (size_t)capture->image_count * CAPTURE_SUBJECTS);

	for (uint32_t i = 1; i < capture->snapshot_count; i++)
		if (capture->snapshots[i].subject < CAPTURE_SUBJECTS)
			latest[capture->snapshots[i].image * CAPTURE_SUBJECTS +
			       capture->snapshots[i].subject] = i;
	return latest;
}

/* A process that is part of one of the tree's peaks keeps its own name there. */
static void write_tasks(struct job *job, G_GNUC_UNUSED enum capture_kind kind)
{
	const struct capture *capture = job->capture;
	g_autofree struct fold_hint *hints = g_new0(struct fold_hint, capture->image_count);
	g_autofree uint32_t *latest = find_latest_snapshots(capture);

	for (uint32_t pool = 0; pool < capture->pool_count; pool++)
		for (uint32_t i = 1; i < capture->image_count; i++)
			hints[i].is_needed |= heap_digest_needs(job_heap(job, pool), i);
	for (uint32_t i = 1; i < capture->scan_count; i++)
		hints[capture->scans[i].image].trait =
			g_str_hash(capture->scans[i].problem) + capture->scans[i].may_miss_leaks;
	for (unsigned subject = 0; subject < CAPTURE_SUBJECTS; subject++) {
		const struct capture_snapshot *snapshot = &capture->snapshots[latest[subject]];

		for (uint32_t i = snapshot->first_holding; i && i <= snapshot->last_holding; i++)
			hints[capture->holdings[i].image].is_needed = true;
	}
	job->is_folded = fold_write(job->condensing, &job->renumberer, capture, hints);
	for (uint32_t pool = 0; pool < capture->pool_count; pool++)
		heap_digest_prepare(job_heap(job, pool), capture, job->is_folded);
}

/* A new period has only the one that is under way. */
static void write_pauses(struct job *job, enum capture_kind kind)
{
	for (uint32_t i = 1; i < job->capture->pause_count; i++)
		if (!job->condensing->starts_period ||
		    job->capture->pauses[i].end_ns >= job->condensing->border_ns)
			job_put(job, kind, &job->capture->pauses[i]);
}

static void write_gaps(struct job *job, enum capture_kind kind)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t i = 1; i < job->capture->gap_count; i++) {
		const struct capture_gap *gap = &job->capture->gaps[i];
		uint32_t process = job_map_index(job, CAPTURE_PROCESS, gap->process);

		if ((process || !gap->process) &&
		    g_hash_table_add(seen,
				     g_strdup_printf("%u %s %s", process, gap->kind, gap->reason)))
			job_put(job, kind, gap);
	}
}

static void write_stalls(struct job *job, enum capture_kind kind)
{
	const struct capture *capture = job->capture;

	for (uint32_t i = 1; i < capture->stall_count && !job->condensing->starts_period; i++) {
		uint32_t image = capture->threads[capture->stalls[i].thread].image;

		if (!job->is_folded[capture->images[image].process])
			job_put(job, kind, &capture->stalls[i]);
	}
}

/* A reading holds until the next, so the last before the border stays too. */
static void write_readings(struct job *job, enum capture_kind kind)
{
	const struct capture *capture = job->capture;
	g_autofree uint32_t *last_past = g_new0(uint32_t, capture->process_count);

	for (uint32_t i = 1; i < capture->reading_count; i++)
		if (job_is_past(job, capture->readings[i].time_ns))
			last_past[capture->readings[i].process] = i;
	for (uint32_t i = 1; i < capture->reading_count; i++) {
		uint32_t index = capture->readings[i].process;
		const struct capture_process *process = &capture->processes[index];

		if (i >= last_past[index] && !job->is_folded[index] &&
		    !(process->ended && job_is_past(job, process->end_ns)))
			job_put(job, kind, &capture->readings[i]);
	}
}

static void write_snapshot(struct job *job, struct capture_snapshot snapshot)
{
	struct capture_writer *to = job->condensing->to;
	uint32_t first = capture_writer_count(to, CAPTURE_HOLDING) + 1;

	for (uint32_t i = snapshot.first_holding; i && i <= snapshot.last_holding; i++)
		job_put(job, CAPTURE_HOLDING, &job->capture->holdings[i]);
	snapshot.first_holding = first;
	snapshot.last_holding = capture_writer_count(to, CAPTURE_HOLDING);
	if (snapshot.last_holding < first)
		snapshot.first_holding = snapshot.last_holding = 0;
	job_put(job, CAPTURE_SNAPSHOT, &snapshot);
}

/* Of images that are folded into one, the highest. A new period has peaks of its own. */
static void write_snapshots(struct job *job, G_GNUC_UNUSED enum capture_kind kind)
{
	const struct capture *capture = job->capture;
	size_t count = (size_t)capture->image_count * CAPTURE_SUBJECTS;
	g_autofree uint32_t *latest = find_latest_snapshots(capture);
	g_autofree struct {
		uint32_t snapshot;
		uint64_t bytes;
	} *highest = g_malloc0_n(count, sizeof(*highest));

	for (size_t i = 0; i < count && !job->condensing->starts_period; i++) {
		const struct capture_snapshot *snapshot = &capture->snapshots[latest[i]];
		size_t at = job_map_index(job, CAPTURE_IMAGE, snapshot->image) * CAPTURE_SUBJECTS +
			    i % CAPTURE_SUBJECTS;
		uint64_t bytes = snapshot_bytes(capture, snapshot);

		if (latest[i] && bytes >= highest[at].bytes) {
			highest[at].snapshot = latest[i];
			highest[at].bytes = bytes;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (highest[i].snapshot)
			write_snapshot(job, capture->snapshots[highest[i].snapshot]);
}

static void write_scans(struct job *job, enum capture_kind kind)
{
	g_autofree bool *has_one = g_new0(bool, job->capture->image_count);

	for (uint32_t i = job->capture->scan_count - 1; i && !job->condensing->starts_period; i--) {
		uint32_t image = job_map_index(job, CAPTURE_IMAGE, job->capture->scans[i].image);

		if (!has_one[image])
			job_put(job, kind, &job->capture->scans[i]);
		has_one[image] = true;
	}
}

/* Those of accounts that have become one are summed. */
static void write_verdicts(struct job *job, G_GNUC_UNUSED enum capture_kind kind)
{
	const struct capture *capture = job->capture;
	g_autoptr(GHashTable) places = pairs_new();
	g_autofree struct capture_verdict *sums =
		g_new0(struct capture_verdict, capture->verdict_count);
	uint32_t *indexes = g_new0(uint32_t, capture->verdict_count), count = 0;

	job->condensing->result.indexes[CAPTURE_VERDICT] = indexes;
	for (uint32_t i = 1; i < capture->verdict_count && !job->condensing->starts_period; i++) {
		struct capture_verdict verdict = capture->verdicts[i];

		verdict.account = job_map_index(job, CAPTURE_ACCOUNT, verdict.account);
		if (!(indexes[i] = pairs_find(places, verdict.account, verdict.kind)))
			pairs_add(places, verdict.account, verdict.kind, indexes[i] = ++count);
		verdict.count += sums[indexes[i]].count;
		verdict.bytes += sums[indexes[i]].bytes;
		sums[indexes[i]] = verdict;
	}
	for (uint32_t i = 1; i <= count; i++)
		capture_add_verdict(job->condensing->to, &sums[i]);
}

static void write_ties(struct job *job, enum capture_kind kind)
{
	g_autoptr(GHashTable) seen = pairs_new();

	for (uint32_t i = 1; i < job->capture->tie_count; i++) {
		const struct capture_tie *tie = &job->capture->ties[i];

		if (g_hash_table_add(seen,
				     pairs_key(job_map_index(job, CAPTURE_VERDICT, tie->holder),
					       job_map_index(job, CAPTURE_VERDICT, tie->held))))
			job_put(job, kind, tie);
	}
}

static void take_tallies(struct job *job, G_GNUC_UNUSED enum capture_kind kind)
{
	for (uint32_t i = 1; i < job->capture->tally_count; i++)
		item_digest_add_tally(job->items, job->capture->tallies[i]);
}

/* What becomes of each kind, in an order in which none refers to a later one. */
static const struct {
	enum capture_kind kind;
	void (*write)(struct job *job, enum capture_kind kind); /* NULL if another step does it */
} fates[] = {
	{ CAPTURE_RUN, write_run },
	{ CAPTURE_PART, keep_all },
	{ CAPTURE_MODULE, keep_all },
	{ CAPTURE_SOURCE, keep_all },
	{ CAPTURE_FUNCTION, keep_all },
	{ CAPTURE_PLACE, keep_all },
	{ CAPTURE_FRAME, keep_all },
	{ CAPTURE_NODE, keep_all },
	{ CAPTURE_EVENT, keep_all },
	{ CAPTURE_LOCK, keep_all },
	{ CAPTURE_CAUSE, keep_all },
	{ CAPTURE_TAG, keep_all },
	{ CAPTURE_SCOPE, keep_all },
	{ CAPTURE_POOL, keep_all },
	{ CAPTURE_PROCESS, write_tasks },
	{ CAPTURE_IMAGE, NULL },
	{ CAPTURE_THREAD, NULL },
	{ CAPTURE_ACCOUNT, NULL },
	{ CAPTURE_PAUSE, write_pauses },
	{ CAPTURE_GAP, write_gaps },
	{ CAPTURE_STALL, write_stalls },
	{ CAPTURE_READING, write_readings },
	{ CAPTURE_HOLDING, NULL },
	{ CAPTURE_SNAPSHOT, write_snapshots },
	{ CAPTURE_SCAN, write_scans },
	{ CAPTURE_VERDICT, write_verdicts },
	{ CAPTURE_TIE, write_ties },
	{ CAPTURE_TALLY, take_tallies },
	/* See condense_history.c. */
	{ CAPTURE_SAMPLE, NULL },
	{ CAPTURE_STRETCH, NULL },
	{ CAPTURE_HEAP_ROW, NULL },
	{ CAPTURE_SLICE, NULL },
	{ CAPTURE_POOL_SLICE, NULL },
	{ CAPTURE_ITEM, NULL },
	{ CAPTURE_ITEMS, NULL },
};

bool condense_knows(enum capture_kind kind)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fates); i++)
		if (fates[i].kind == kind)
			return true;
	return false;
}

/* The caller's tables go by these indexes. */
static bool has_all_entries(const struct job *job)
{
	static const enum capture_kind renumbered[] = { CAPTURE_PROCESS, CAPTURE_IMAGE,
							CAPTURE_THREAD, CAPTURE_ACCOUNT,
							CAPTURE_VERDICT };

	for (size_t i = 0; i < G_N_ELEMENTS(renumbered); i++)
		if (storage_count(job->capture->storage, renumbered[i]) !=
		    job->condensing->counts[renumbered[i]] + 1)
			return false;
	return true;
}

static bool run_job(struct job *job, GError **error)
{
	struct condensing *condensing = job->condensing;

	if (!(job->capture =
		      capture_stream(condensing->from_fd, condense_survey_history, job, error)))
		return false;
	if (!has_all_entries(job))
		return error_set(error, "another program has changed the capture");
	for (size_t i = 0; i < G_N_ELEMENTS(fates); i++)
		if (fates[i].write)
			fates[i].write(job, fates[i].kind);
	if (!capture_stream_again(job->capture, condensing->from_fd, condense_write_history, job,
				  error))
		return false;
	condense_write_sums(job);
	return capture_writer_flush(condensing->to, error);
}

bool condense(struct condensing *condensing, GError **error)
{
	struct job job = {
		.condensing = condensing,
		.renumberer = { job_map_index, &job,
				condensing->starts_period ? condensing->border_ns : 0 },
		.heaps = g_ptr_array_new_with_free_func((GDestroyNotify)heap_digest_free),
		.sums = g_hash_table_new_full(pairs_hash, NULL, NULL, g_free),
	};

	job.items = item_digest_new(&job.renumberer, condensing->to, !condensing->starts_period);

	bool is_done = run_job(&job, error);

	condensing->result.origin_ns = job.renumberer.origin_ns;
	g_ptr_array_unref(job.heaps);
	g_hash_table_unref(job.sums);
	item_digest_free(job.items);
	g_free(job.is_folded);
	capture_free(job.capture);
	return is_done;
}

void condensing_clear(struct condensing *condensing)
{
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		g_clear_pointer(&condensing->in_use[kind], g_free);
	renumbering_clear(&condensing->result);
}
