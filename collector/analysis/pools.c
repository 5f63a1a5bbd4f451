#include "collector/analysis/pools.h"

#include "collector/analysis/heap_costs.h"
#include "collector/base/error.h"
#include "collector/capture/pool_view.h"

struct capture *pools_view_named(const struct capture *capture, const char *name, GError **error)
{
	for (uint32_t i = 1; i < capture->pool_count; i++)
		if (g_str_equal(capture->pools[i].name, name))
			return pool_view_new(capture, i);
	error_set(error, "--pool '%s' names no pool; %s", name,
		  capture->pool_count > 1 ? "`prof report --pools` lists them" :
					    "this capture has none");
	return NULL;
}

/* It borrows the selected stacks and their blame, so a pool costs no more than its own rows. */
static struct pool_costs add_up(const struct profile *whole, const struct capture *capture,
				uint32_t pool)
{
	g_autofree struct capture *view = pool_view_new(capture, pool);
	struct selection selection = *whole->selection;
	struct profile part = { .capture = view,
				.query = whole->query,
				.selection = &selection,
				.blame = whole->blame,
				.sites = sites_new() };

	selection.capture = view;
	selection_fit_slices(&selection);
	heap_costs_add_sites(&part);
	return (struct pool_costs){ pool, part.total, part.sites };
}

static int compare_slices(const void *left, const void *right)
{
	const struct capture_slice *a = left, *b = right;

	return (a->pool > b->pool) - (a->pool < b->pool);
}

static void pool_costs_clear(void *data)
{
	g_hash_table_unref(((struct pool_costs *)data)->sites);
}

static int compare_pools(const void *left, const void *right)
{
	const struct pool_costs *a = left, *b = right;

	return cost_order(a->total.of[METRIC_PEAK_BYTES], b->total.of[METRIC_PEAK_BYTES]);
}

GArray *pools_rank(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	GArray *pools = g_array_new(FALSE, FALSE, sizeof(struct pool_costs));
	g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct capture_slice));
	struct capture one = *capture; /* with the slices of one pool at a time */

	g_array_set_clear_func(pools, pool_costs_clear);
	g_array_sort(g_array_append_vals(slices, capture->pool_slices, capture->pool_slice_count),
		     compare_slices);
	for (uint32_t i = 1, end = 0; i < capture->pool_count && !profile->paused.is_all; i++) {
		uint32_t first = end;

		while (end < slices->len &&
		       g_array_index(slices, struct capture_slice, end).pool <= i)
			end++;
		if (end == first || (capture->viewed_pool && i != capture->viewed_pool))
			continue;
		one.pool_slices = &g_array_index(slices, struct capture_slice, first);
		one.pool_slice_count = end - first;

		struct pool_costs costs = add_up(profile, &one, i);

		if (costs.total.of[METRIC_ALLOCS] || costs.total.of[METRIC_PEAK_BYTES] ||
		    costs.total.of[METRIC_LIVE_ALLOCS])
			g_array_append_val(pools, costs);
		else
			pool_costs_clear(&costs);
	}
	g_array_sort(pools, compare_pools);
	return pools;
}
