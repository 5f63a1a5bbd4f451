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

struct profile *pool_heap_new(const struct profile *whole, uint32_t pool)
{
	struct profile *part = g_new0(struct profile, 1);

	part->capture = part->pool_view = pool_view_new(whole->capture, pool);
	part->query = whole->query;
	part->blame = whole->blame;
	part->sites = sites_new();
	part->levels = g_new(struct heap_level, part->capture->slice_count);
	part->selection = g_memdup2(whole->selection, sizeof(*whole->selection));
	part->selection->capture = part->capture;
	selection_fit_slices(part->selection);
	if (part->capture->slice_count)
		heap_costs_add_sites(part);
	return part;
}

void pool_heap_free(struct profile *part)
{
	g_hash_table_unref(part->sites);
	g_free(part->levels);
	g_free(part->selection);
	g_free(part->pool_view);
	g_free(part);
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

	g_array_set_clear_func(pools, pool_costs_clear);
	for (uint32_t i = 1; i < capture->pool_count && !profile->paused.is_all; i++) {
		if (capture->viewed_pool && i != capture->viewed_pool)
			continue;

		g_autoptr(pool_heap) part = pool_heap_new(profile, i);

		if (part->total.of[METRIC_ALLOCS] || part->total.of[METRIC_PEAK_BYTES] ||
		    part->total.of[METRIC_LIVE_ALLOCS])
			g_array_append_vals(pools,
					    &(struct pool_costs){ i, part->total,
								  g_hash_table_ref(part->sites) },
					    1);
	}
	g_array_sort(pools, compare_pools);
	return pools;
}
