/* The selected accounts' costs over time, from which the page sums any range. */
#include "collector/analysis/sample_costs.h"
#include "collector/viewer/dataset.h"

static bool is_selected(const struct dataset *set, uint32_t account)
{
	return selection_has_account(set->profile->selection, set->capture->accounts[account]);
}

static void add_rows(struct dataset *set, const struct capture_slice *slice,
		     struct pack_table *rows, struct pack_table *sizes)
{
	struct capture_rows cursor = capture_rows_begin(slice);
	struct capture_heap_row row;

	while (capture_rows_next(&cursor, &row)) {
		int64_t net = row_net_bytes(&row);

		if (!is_selected(set, row.account))
			continue;
		set->in_heap[row.account] = 1;
		for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++)
			if (row.allocs_by_size[i])
				PACK(sizes, pack_row_count(rows), i,
				     cost_difference((int64_t)row.allocs, row.allocs_by_size[i]));
		PACK(rows, row.account, row.allocs, row.alloc_bytes, row.temp_allocs,
		     cost_difference((int64_t)row.allocs, row.frees), net,
		     cost_difference(net, row.net_at_image_peak),
		     cost_difference(row.net_at_image_peak, row.net_at_tree_peak));
	}
}

/* Most columns are differences that are usually zero. */
static void add_heap(struct dataset *set)
{
	const struct selection *selection = set->profile->selection;
	g_autoptr(pack_table) limits = pack_table_begin(set->pack, "sizeClasses", "limit");
	g_autoptr(pack_table) slices = pack_table_begin(
		set->pack, "slices", "+start +end peak high level +rowsEnd +imagesEnd");
	g_autoptr(pack_table) images =
		pack_table_begin(set->pack, "sliceImages", "image peak atPeak atEnd");
	g_autoptr(pack_table) rows = pack_table_begin(
		set->pack, "rows",
		"+account allocs bytes temporary netAllocs netBytes afterImagePeak afterTreePeak");
	g_autoptr(pack_table) sizes = pack_table_begin(set->pack, "sizes", "+row sizeClass others");

	for (unsigned i = 0; i + 1 < CAPTURE_SIZE_CLASSES; i++)
		PACK(limits, capture_size_limits[i]);
	for (uint32_t i = 0; i < MAX(selection->to.slice, selection->live.slice); i++) {
		const struct capture_slice *slice = &set->capture->slices[i];
		struct heap_level level = set->profile->levels[i];

		add_rows(set, slice, rows, sizes);
		for (uint32_t j = 0; j < slice->image_count; j++)
			PACK(images, slice->images[j].image, slice->images[j].peak_bytes,
			     slice->images[j].counted_at_peak, slice->images[j].counted_at_end);
		PACK(slices, slice->start_ns, slice->end_ns, slice->peak_bytes, level.high_bytes,
		     level.end_bytes, pack_row_count(rows), pack_row_count(images));
	}
}

/* METRIC_COUNT for an event that no metric goes by. */
static enum metric *metrics_by_event(const struct dataset *set)
{
	enum metric *by_event = g_new(enum metric, set->capture->event_count);

	for (uint32_t i = 0; i < set->capture->event_count; i++)
		by_event[i] = METRIC_COUNT;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		const struct sampling *sampling = &set->profile->samplings[metric];

		if (metric != METRIC_WALL && sampling_ran(sampling))
			by_event[sampling->event - set->capture->events] = metric;
	}
	return by_event;
}

static bool has_cost(const struct dataset *set, enum metric metric, uint32_t account)
{
	const struct profile *profile = set->profile;
	bool is_dropped = metric == METRIC_WAIT && profile->query->idle == IDLE_DROPPED &&
			  profile->waits[account].role == WAIT_IS_IDLE;

	return metric != METRIC_COUNT && !is_dropped && is_selected(set, account) &&
	       stack_kind(set->capture, set->capture->accounts[account].node) !=
		       CAPTURE_FRAME_PROFILER;
}

static void add_stretch(struct dataset *set, struct pack_table *table, enum metric metric,
			const struct capture_stretch *stretch)
{
	if (!selection_share(set->profile->selection, stretch->weight, stretch->start_ns,
			     stretch_end_ns(stretch)))
		return;
	set->in_samples[stretch->account] = 1;
	PACK(table, metric, stretch->account, stretch->start_ns, stretch->length_ns,
	     stretch->weight, stretch->count, stretch->worst_ns);
}

static void add_events(struct dataset *set)
{
	const struct capture *capture = set->capture;
	const struct selection *selection = set->profile->selection;
	g_autofree enum metric *by_event = metrics_by_event(set);
	g_autoptr(GPtrArray) booked = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(pack_table) samples =
		pack_table_begin(set->pack, "samples", "metric +account +microseconds +weight");
	g_autoptr(pack_table) stretches = pack_table_begin(
		set->pack, "stretches", "metric +account +start span weight count worst");

	g_ptr_array_set_size(booked, METRIC_COUNT);
	for (uint32_t i = 1; i < capture->sample_count; i++) {
		const struct capture_sample *sample = &capture->samples[i];
		enum metric metric = by_event[sample->event];

		if (!has_cost(set, metric, sample->account))
			continue;
		if (sample_account_is_rest(capture, sample->account)) {
			uint64_t *times = booked->pdata[metric] =
				booked->pdata[metric] ?: g_new0(uint64_t, capture->account_count);
			struct capture_stretch rest =
				sample_rest_stretch(selection, sample, &times[sample->account]);

			add_stretch(set, stretches, metric, &rest);
		} else if (selection_has_time(selection, sample->time_ns)) {
			set->in_samples[sample->account] = 1;
			PACK(samples, metric, sample->account, sample->time_ns / 1000,
			     sample->weight);
		}
	}
	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];

		if (has_cost(set, by_event[stretch->event], stretch->account))
			add_stretch(set, stretches, by_event[stretch->event], stretch);
	}
}

/* Costs that were found at one instant: in the whole selection, or in one process by itself. */
struct instants {
	struct pack_table *instants, *costs;
};

static void add_instant_cost(struct dataset *set, struct instants tables, uint32_t account,
			     int64_t cost)
{
	if (!cost || !is_selected(set, account))
		return;
	set->in_heap[account] = 1;
	PACK(tables.costs, pack_row_count(tables.instants), account, cost);
}

static void add_snapshot(struct dataset *set, struct instants tables, enum metric metric,
			 uint32_t process, const struct capture_snapshot *snapshot)
{
	for (const struct capture_holding *holding = NULL;
	     (holding = memory_next_holding(set->capture, snapshot, holding));)
		if (memory_holding_is_cost(holding))
			add_instant_cost(set, tables, holding->account, (int64_t)holding->bytes);
	PACK(tables.instants, metric, process, snapshot->time_ns);
}

static void add_snapshots(struct dataset *set, struct instants tables, enum metric metric)
{
	const struct memory_view *view = memory_view_of(set->profile, metric);

	if (view->snapshot)
		add_snapshot(set, tables, metric, 0, view->snapshot);
	for (uint32_t i = 1; i < set->capture->process_count; i++)
		if (view->own_snapshots[i])
			add_snapshot(set, tables, metric, i,
				     &set->capture->snapshots[view->own_snapshots[i]]);
}

static void add_instants(struct dataset *set)
{
	g_autoptr(pack_table) instants =
		pack_table_begin(set->pack, "instants", "metric process time");
	g_autoptr(pack_table) costs =
		pack_table_begin(set->pack, "instantCosts", "+instant +account cost");

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metrics[metric].source == METRIC_SOURCE_SNAPSHOTS)
			add_snapshots(set, (struct instants){ instants, costs }, metric);
}

static void add_leaks(struct dataset *set)
{
	const struct capture *capture = set->capture;
	const struct leak_view *view = &set->profile->leaks;
	g_autoptr(pack_table) scans = pack_table_begin(set->pack, "scans", "process +time");
	g_autoptr(pack_table) leaks =
		pack_table_begin(set->pack, "leaks", "+account +time isDirect blocks bytes");

	for (uint32_t i = 1; i < capture->image_count; i++)
		if (set->profile->selection->images[i] && leaks_are_known(set->profile, i))
			PACK(scans, capture->images[i].process,
			     capture->scans[view->scans[i]].time_ns);
	for (uint32_t i = 1; i < capture->verdict_count; i++) {
		const struct capture_verdict *verdict = &capture->verdicts[i];
		uint32_t image = account_image(capture, verdict->account);

		if (!view->is_leak[i] || !is_selected(set, verdict->account) ||
		    !leaks_are_known(set->profile, image))
			continue;
		set->in_heap[verdict->account] = 1;
		PACK(leaks, verdict->account, capture->scans[view->scans[image]].time_ns,
		     verdict->kind == CAPTURE_VERDICT_DIRECT, verdict->count, verdict->bytes);
	}
}

void dataset_add_costs(struct dataset *set)
{
	add_heap(set);
	add_events(set);
	add_instants(set);
	add_leaks(set);
}
