#include "collector/export/curves.h"

#include "collector/analysis/estimate.h"
#include "collector/analysis/memory_split.h"
#include "collector/analysis/pools.h"

struct heap_replay heap_replay_begin(const struct selection *selection, int64_t *by_account)
{
	return (struct heap_replay){
		.selection = selection,
		.images = g_new0(struct image_level, selection->capture->image_count),
		.by_account = by_account,
	};
}

const struct capture_slice *heap_replay_next(struct heap_replay *replay)
{
	const struct capture *capture = replay->selection->capture;
	const struct capture_slice *slice = &capture->slices[replay->next_slice++];
	struct capture_rows rows = capture_rows_begin(slice);
	struct capture_heap_row row;

	for (uint32_t i = 0; i < slice->image_count; i++) {
		struct image_level *level = &replay->images[slice->images[i].image];

		level->high_bytes = level->bytes;
		level->counted = slice->images[i].counted_at_end;
	}
	while (capture_rows_next(&rows, &row)) {
		struct capture_account account = capture->accounts[row.account];
		struct image_level *level = &replay->images[capture->threads[account.thread].image];
		int64_t net = row_net_bytes(&row);

		if (!selection_has_account(replay->selection, account))
			continue;
		cost_add(&level->bytes, net);
		cost_add(&level->high_bytes, row.net_at_image_peak);
		if (replay->by_account)
			cost_add(&replay->by_account[row.account], net);
	}
	return slice;
}

void heap_replay_clear(struct heap_replay *replay)
{
	g_free(replay->images);
}

static GHashTable *curves_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

static GArray *ensure_curve(GHashTable *curves, uint32_t process)
{
	GArray *curve = curve_of(curves, process);

	if (!curve)
		g_hash_table_insert(curves, GUINT_TO_POINTER(process),
				    curve = g_array_new(FALSE, FALSE, sizeof(struct point)));
	return curve;
}

/* Of the points before the window, the last gives the level at its start. */
static void add_point(GArray *curve, const struct selection *selection, uint64_t ns, int64_t bytes)
{
	struct point point = { MAX(selection_clamp(selection, ns), selection_history_ns(selection)),
			       bytes };

	if (ns < selection_history_ns(selection))
		g_array_set_size(curve, 0);
	if (curve->len) {
		struct point last = g_array_index(curve, struct point, curve->len - 1);

		if (last.bytes == bytes)
			return;
		point.ns = MAX(point.ns, last.ns);
	}
	g_array_append_val(curve, point);
}

/* When within a slice the heap was highest is not known, so that is put in its middle. */
static void add_slice(GArray *curve, const struct selection *selection, uint32_t index,
		      uint64_t from_ns, uint64_t to_ns, struct heap_level level)
{
	if (!curve->len)
		add_point(curve, selection, from_ns, 0);
	if (index >= selection->from.slice && from_ns >= selection->capture->run->history_from_ns)
		add_point(curve, selection,
			  selection_clamp(selection, time_between(from_ns, to_ns)),
			  level.high_bytes);
	add_point(curve, selection, to_ns, level.end_bytes);
}

static void add_images(GHashTable *curves, const struct profile *profile,
		       const struct heap_replay *replay, const struct capture_slice *slice)
{
	const struct capture *capture = profile->capture;
	g_autofree uint32_t *order = g_new(uint32_t, slice->image_count);

	/* An image that leaves at an exec must come before the one that follows it. */
	for (uint32_t i = 0, gone = 0, staying = slice->image_count; i < slice->image_count; i++)
		order[slice->images[i].counted_at_end ? --staying : gone++] =
			slice->images[i].image;
	for (uint32_t i = 0; i < slice->image_count; i++) {
		const struct capture_image *image = &capture->images[order[i]];
		const struct capture_process *process = &capture->processes[image->process];
		const struct image_level *level = &replay->images[order[i]];
		bool is_followed = !level->counted &&
				   order[i] < profile->selection->last_images[image->process];
		uint64_t from_ns = MAX(slice->start_ns, image->start_ns);
		uint64_t to_ns =
			process->ended ? MIN(slice->end_ns, process->end_ns) : slice->end_ns;

		if (profile->selection->images[order[i]] && image->heap_measured &&
		    !process->folded)
			add_slice(ensure_curve(curves, image->process), profile->selection,
				  replay->next_slice - 1, from_ns,
				  is_followed ? time_between(from_ns, to_ns) : to_ns,
				  (struct heap_level){ level->high_bytes,
						       level->counted ? level->bytes : 0 });
	}
}

static struct heap_curves curves_of_heap(const struct profile *profile)
{
	const struct selection *selection = profile->selection;
	GHashTable *curves = curves_new();
	g_auto(heap_replay) replay = heap_replay_begin(selection, NULL);

	while (replay.next_slice < selection->to.slice) {
		uint32_t index = replay.next_slice;
		const struct capture_slice *slice = heap_replay_next(&replay);

		add_images(curves, profile, &replay, slice);
		if (selection->process_count > 1)
			add_slice(ensure_curve(curves, 0), selection, index, slice->start_ns,
				  slice->end_ns, profile->levels[index]);
	}

	uint32_t pool = profile->capture->viewed_pool;
	bool is_estimate = estimate_concerns(profile, METRIC_LIVE_BYTES);

	return (struct heap_curves){ pool ? g_strconcat("pool ", profile->capture->pools[pool].name,
							NULL) :
					    g_strdup(is_estimate ? "heap (estimate)" : "heap"),
				     curves };
}

static void add_pool(GArray *heaps, const struct profile *whole, uint32_t pool)
{
	g_autoptr(pool_heap) part = pool_heap_new(whole, pool);

	if (part->total.of[METRIC_ALLOCS] || part->total.of[METRIC_PEAK_BYTES]) {
		struct heap_curves heap = curves_of_heap(part);

		g_array_append_val(heaps, heap);
	}
}

static void heap_curves_clear(void *data)
{
	struct heap_curves *heap = data;

	g_free(heap->name);
	g_hash_table_unref(heap->by_process);
}

GArray *curves_of_heaps(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	GArray *heaps = g_array_new(FALSE, FALSE, sizeof(struct heap_curves));

	g_array_set_clear_func(heaps, heap_curves_clear);
	if (profile_has(profile, METRIC_LIVE_BYTES)) {
		struct heap_curves heap = curves_of_heap(profile);

		g_array_append_val(heaps, heap);
	}
	if (!capture->viewed_pool && !profile->paused.is_all)
		for (uint32_t i = 1; i < capture->pool_count; i++)
			add_pool(heaps, profile, i);
	return heaps;
}

GHashTable *curves_of_rss(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	GHashTable *curves = curves_new();

	for (uint32_t i = 1; i < capture->reading_count; i++) {
		const struct capture_reading *reading = &capture->readings[i];
		const struct capture_process *process = &capture->processes[reading->process];

		if (memory_has_reading(profile, reading) &&
		    (reading->process || selection->process_count > 1) &&
		    !(process->ended && process->end_ns < selection_history_ns(selection)) &&
		    (reading->time_ns < selection->exact_from_ns ||
		     selection_has_time(selection, reading->time_ns)))
			add_point(ensure_curve(curves, reading->process), selection,
				  reading->time_ns, (int64_t)reading->bytes);
	}
	for (uint32_t i = 1; i < capture->process_count; i++) {
		const struct capture_process *process = &capture->processes[i];
		GArray *curve = curve_of(curves, i);

		if (curve && process->ended && selection_has_time(selection, process->end_ns))
			add_point(curve, selection, process->end_ns, 0);
	}
	return curves;
}
