#include "collector/analysis/heap_costs.h"

#include "collector/analysis/instants.h"

/* The selected blocks of one image. */
struct image_heap {
	int64_t bytes;		  /* at the start of the slice */
	int64_t net, net_at_peak; /* since then */
	bool counted;
};

struct pass {
	struct profile *profile;
	struct image_cuts *cuts;   /* by image */
	struct image_heap *images; /* by image */
	struct site_costs **sites; /* by account; NULL until it is first met. For add_row() */
	int64_t heap_bytes;	   /* of all counted images */
};

static int64_t bytes_before(struct cut cut, uint32_t slice, const struct capture_heap_row *row)
{
	if (slice < cut.slice)
		return row_net_bytes(row);
	if (slice > cut.slice || cut.point == CUT_AT_SLICE_START)
		return 0;
	return cut.point == CUT_AT_TREE_PEAK ? row->net_at_tree_peak : row->net_at_image_peak;
}

static bool is_in_window(const struct selection *selection, uint32_t slice)
{
	return slice >= selection->from.slice && slice < selection->to.slice;
}

static inline struct costs costs_of(const struct selection *selection,
				    const struct image_cuts *cuts, uint32_t slice,
				    const struct capture_heap_row *row)
{
	struct costs costs = { 0 };

	if (is_in_window(selection, slice)) {
		costs.of[METRIC_ALLOCS] = (int64_t)row->allocs;
		costs.of[METRIC_ALLOC_BYTES] = (int64_t)row->alloc_bytes;
		costs.of[METRIC_TEMP_ALLOCS] = row->temp_allocs;
	}
	if (slice < cuts->live.slice) {
		costs.of[METRIC_LIVE_ALLOCS] = cost_difference((int64_t)row->allocs, row->frees);
		costs.of[METRIC_LIVE_BYTES] = row_net_bytes(row);
	}
	costs.of[METRIC_PEAK_BYTES] = bytes_before(cuts->peak, slice, row);
	return costs;
}

static void move_heap(struct pass *pass, uint32_t image, const struct capture_heap_row *row)
{
	cost_add(&pass->images[image].net, row_net_bytes(row));
	cost_add(&pass->images[image].net_at_peak,
		 pass->profile->peak.process ? row->net_at_image_peak : row->net_at_tree_peak);
}

static void add_row_to_site(struct pass *pass, uint32_t slice, const struct capture_heap_row *row)
{
	struct profile *profile = pass->profile;
	struct capture_account account = profile->capture->accounts[row->account];
	uint32_t image = profile->capture->threads[account.thread].image;
	struct costs costs = costs_of(profile->selection, &pass->cuts[image], slice, row);

	costs_add(&sites_intern(profile->sites, profile_site(profile, account.node))->costs,
		  &costs);
	move_heap(pass, image, row);
}

static void add_row(struct pass *pass, uint32_t slice, const struct capture_heap_row *row)
{
	struct profile *profile = pass->profile;
	const struct selection *selection = profile->selection;
	struct capture_account account = profile->capture->accounts[row->account];
	uint32_t image = profile->capture->threads[account.thread].image;
	const struct image_cuts *cuts = &pass->cuts[image];
	struct costs costs = costs_of(selection, cuts, slice, row);

	if (is_in_window(selection, slice)) {
		for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++)
			profile->allocs_by_size[i] += row->allocs_by_size[i];
		if (selection->stack_flags[account.node] & STACK_TRUNCATED)
			cost_add(&profile->truncated_allocs, (int64_t)row->allocs);
	}
	if (!pass->sites[row->account])
		pass->sites[row->account] =
			sites_intern(profile->sites, profile_site(profile, account.node));
	costs_add(&pass->sites[row->account]->costs, &costs);
	for (unsigned i = 0; profile->capture->run->sample_bytes && i < CAPTURE_SIZE_CLASSES; i++)
		pass->sites[row->account]->size_classes |= (uint32_t)(row->allocs_by_size[i] != 0)
							   << i;
	/* Blocks that a period has taken over may be of any size. */
	if (row->frees < 0 && profile->capture->run->period && profile->capture->run->sample_bytes)
		pass->sites[row->account]->size_classes = (1u << CAPTURE_SIZE_CLASSES) - 1;
	if (profile->query->all_metrics)
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			profile_charge(profile, metric, row->account, costs.of[metric]);
	else
		cost_add(&profile->by_account[row->account], costs.of[profile->query->metric]);
	if (account.scope)
		costs_add(&profile->by_scope[account.scope], &costs);

	costs.of[METRIC_PEAK_BYTES] = bytes_before(cuts->own_peak, slice, row);
	costs_add(&profile->by_thread[selection->last_threads[account.thread]], &costs);

	costs.of[METRIC_PEAK_BYTES] = bytes_before(cuts->image_peak, slice, row);
	for (enum metric metric = METRIC_ALLOCS; metric <= METRIC_LIVE_BYTES; metric++)
		profile_charge_image(profile, metric, row->account, costs.of[metric]);
	move_heap(pass, image, row);
}

/* Moves the images on to the end of the slice. */
static struct heap_level close_slice(struct pass *pass, const struct capture_slice *slice)
{
	int64_t at_start = pass->heap_bytes, at_tree_peak = at_start, at_own_peak = 0;

	for (uint32_t i = 0; i < slice->image_count; i++) {
		const struct capture_heap_image *entry = &slice->images[i];
		struct image_heap *heap = &pass->images[entry->image];
		int64_t before = heap->counted ? heap->bytes : 0;
		int64_t at_peak = cost_sum(heap->bytes, heap->net_at_peak);

		*heap = (struct image_heap){ .bytes = cost_sum(heap->bytes, heap->net),
					     .counted = entry->counted_at_end };
		at_own_peak = MAX(at_own_peak, at_peak);
		cost_add(&at_tree_peak,
			 cost_difference(entry->counted_at_peak ? at_peak : 0, before));
		cost_add(&pass->heap_bytes,
			 cost_difference(heap->counted ? heap->bytes : 0, before));
	}

	int64_t at_peak = pass->profile->peak.process ? at_own_peak : at_tree_peak;
	int64_t at_borders = MAX(at_start, pass->heap_bytes);

	return (struct heap_level){ MAX(at_peak, at_borders), pass->heap_bytes };
}

static void add_up_sites(struct profile *profile)
{
	GHashTableIter iterator;
	void *site;

	g_hash_table_iter_init(&iterator, profile->sites);
	while (g_hash_table_iter_next(&iterator, &site, NULL))
		costs_add(&profile->total, &((struct site_costs *)site)->costs);
}

static void go_through_rows(struct profile *profile, bool wants_sites_alone)
{
	const struct capture *capture = profile->capture;
	struct pass pass = {
		.profile = profile,
		.cuts = instants_find(profile->selection, &profile->peak),
		.images = g_new0(struct image_heap, capture->image_count),
		.sites =
			g_new0(struct site_costs *, wants_sites_alone ? 0 : capture->account_count),
	};

	for (uint32_t slice = 0; slice < capture->slice_count; slice++) {
		struct capture_rows rows = capture_rows_begin(&capture->slices[slice]);

		for (struct capture_heap_row row; capture_rows_next(&rows, &row);) {
			if (!selection_has_account(profile->selection,
						   capture->accounts[row.account]))
				continue;
			if (wants_sites_alone)
				add_row_to_site(&pass, slice, &row);
			else
				add_row(&pass, slice, &row);
		}
		profile->levels[slice] = close_slice(&pass, &capture->slices[slice]);
	}
	add_up_sites(profile);
	g_free(pass.cuts);
	g_free(pass.images);
	g_free(pass.sites);
}

void heap_costs_add(struct profile *profile)
{
	go_through_rows(profile, false);
}

void heap_costs_add_sites(struct profile *profile)
{
	go_through_rows(profile, true);
}
