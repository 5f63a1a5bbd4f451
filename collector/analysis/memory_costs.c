#include "collector/analysis/memory_costs.h"

#include "collector/analysis/profile.h"

/* The tree's snapshot stands unless that of one process is clearly higher. */
#define SAME_HEIGHT_PERCENT 95

const struct capture_holding *memory_next_holding(const struct capture *capture,
						  const struct capture_snapshot *snapshot,
						  const struct capture_holding *previous)
{
	const struct capture_holding *holding =
		previous ? previous + 1 : &capture->holdings[snapshot->first_holding];

	/* Ending at another image's keeps the work linear, however snapshots overlap. */
	if (!snapshot->first_holding || holding > &capture->holdings[snapshot->last_holding] ||
	    (snapshot->image && holding->image != snapshot->image))
		return NULL;
	return holding;
}

static int64_t selected_bytes(const struct selection *selection, uint32_t index)
{
	const struct capture *capture = selection->capture;
	int64_t bytes = 0;

	for (const struct capture_holding *holding = NULL;
	     (holding = memory_next_holding(capture, &capture->snapshots[index], holding));)
		if (selection->images[holding->image])
			cost_add(&bytes, (int64_t)holding->bytes);
	return bytes;
}

/* By image, with the tree's at 0. */
static uint32_t *latest_snapshots(const struct capture *capture, enum capture_subject subject)
{
	uint32_t *latest = g_new0(uint32_t, capture->image_count);

	for (uint32_t i = 1; i < capture->snapshot_count; i++)
		if (capture->snapshots[i].subject == subject)
			latest[capture->snapshots[i].image] = i;
	return latest;
}

/* Returns the highest of all, and its size. */
static uint32_t choose_own(const struct selection *selection, const uint32_t *latest,
			   uint32_t *by_process, int64_t *highest_bytes)
{
	const struct capture *capture = selection->capture;
	g_autofree int64_t *heights = g_new0(int64_t, capture->process_count);
	uint32_t highest = 0;

	for (uint32_t i = 1; i < capture->image_count; i++) {
		uint32_t process = capture->images[i].process;
		int64_t bytes = selection->images[i] ? selected_bytes(selection, latest[i]) : 0;

		if (bytes > heights[process]) {
			heights[process] = bytes;
			by_process[process] = latest[i];
		}
		if (bytes > *highest_bytes) {
			*highest_bytes = bytes;
			highest = latest[i];
		}
	}
	return highest;
}

static bool is_in_window(const struct selection *selection, uint32_t snapshot)
{
	return !filter_has_window(selection->filter) ||
	       selection_has_time(selection, selection->capture->snapshots[snapshot].time_ns);
}

/* Whether a program whose blocks and mappings were followed has a part in it. */
static bool has_known_part(const struct selection *selection, uint32_t index)
{
	const struct capture *capture = selection->capture;

	for (const struct capture_holding *holding = NULL;
	     (holding = memory_next_holding(capture, &capture->snapshots[index], holding));)
		if (selection->images[holding->image] &&
		    capture->images[holding->image].heap_measured &&
		    holding->kind != CAPTURE_HOLDING_UNEXPLAINED)
			return true;
	return false;
}

static struct memory_view choose(const struct profile *profile, enum capture_subject subject)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	g_autofree uint32_t *latest = latest_snapshots(capture, subject);
	struct memory_view view = { .own_snapshots = g_new0(uint32_t, capture->process_count) };
	int64_t own_bytes = 0;
	uint32_t own = choose_own(selection, latest, view.own_snapshots, &own_bytes);
	bool is_own = profile->peak.process || (subject == CAPTURE_SUBJECT_RESIDENT &&
						!cost_reaches(selected_bytes(selection, latest[0]),
							      own_bytes, SAME_HEIGHT_PERCENT));
	uint32_t index = is_own ? own : latest[0];

	if (is_own)
		view.process = profile->peak.process ?:
				       capture->images[capture->snapshots[own].image].process;
	view.is_outside_window = index && !is_in_window(selection, index);
	if (view.is_outside_window)
		return view;
	view.snapshot = index ? &capture->snapshots[index] : NULL;
	view.bytes = selected_bytes(selection, index);
	/* Each mapping is seen, so a program without a snapshot has had none. */
	view.is_known = subject == CAPTURE_SUBJECT_MAPPED ? latest[0] != 0 :
							    has_known_part(selection, index);
	return view;
}

static bool is_selected_cost(const struct selection *selection,
			     const struct capture_holding *holding)
{
	return memory_holding_is_cost(holding) &&
	       selection_has_account(selection, selection->capture->accounts[holding->account]);
}

static void add_stacks(struct profile *profile, enum metric metric,
		       const struct capture_snapshot *snapshot)
{
	const struct capture *capture = profile->capture;

	for (const struct capture_holding *holding = NULL;
	     (holding = memory_next_holding(capture, snapshot, holding));) {
		int64_t bytes = (int64_t)holding->bytes;

		if (!bytes || !is_selected_cost(profile->selection, holding))
			continue;

		struct site site = profile_site(profile, capture->accounts[holding->account].node);

		cost_add(&sites_intern(profile->sites, site)->costs.of[metric], bytes);
		cost_add(&profile->total.of[metric], bytes);
		profile_charge(profile, metric, holding->account, bytes);
	}
}

static void add_threads(struct profile *profile, enum metric metric,
			const struct capture_snapshot *snapshot)
{
	const struct capture *capture = profile->capture;

	for (const struct capture_holding *holding = NULL;
	     (holding = memory_next_holding(capture, snapshot, holding));) {
		uint32_t thread = capture->accounts[holding->account].thread;

		if (!is_selected_cost(profile->selection, holding))
			continue;
		cost_add(&profile->by_thread[profile->selection->last_threads[thread]].of[metric],
			 (int64_t)holding->bytes);
		profile_charge_image(profile, metric, holding->account, (int64_t)holding->bytes);
	}
}

static struct memory_view add_metric(struct profile *profile, enum metric metric,
				     enum capture_subject subject)
{
	struct memory_view view = choose(profile, subject);

	if (view.snapshot)
		add_stacks(profile, metric, view.snapshot);
	for (uint32_t i = 1; i < profile->capture->process_count; i++)
		add_threads(profile, metric, &profile->capture->snapshots[view.own_snapshots[i]]);
	return view;
}

void memory_costs_add(struct profile *profile)
{
	profile->resident = add_metric(profile, METRIC_RESIDENT_BYTES, CAPTURE_SUBJECT_RESIDENT);
	profile->mapped = add_metric(profile, METRIC_MAPPED_BYTES, CAPTURE_SUBJECT_MAPPED);
}

void memory_view_clear(struct memory_view *view)
{
	g_clear_pointer(&view->own_snapshots, g_free);
}

const struct memory_view *memory_view_of(const struct profile *profile, enum metric metric)
{
	return metric == METRIC_MAPPED_BYTES ? &profile->mapped : &profile->resident;
}

bool memory_process_has(const struct profile *profile, uint32_t process, enum metric metric)
{
	const struct memory_view *view = memory_view_of(profile, metric);
	uint32_t own = view->own_snapshots[process];

	if (!own)
		return metric == METRIC_MAPPED_BYTES && view->is_known;
	return is_in_window(profile->selection, own) &&
	       (metric == METRIC_MAPPED_BYTES || has_known_part(profile->selection, own));
}
