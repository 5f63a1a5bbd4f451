#include "collector/analysis/pools.h"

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

static struct pool_costs add_up(const struct profile *whole, uint32_t pool)
{
	g_autofree struct capture *view = pool_view_new(whole->capture, pool);
	struct query query = *whole->query;

	query.filter.pool = NULL;
	query.all_metrics = query.keeps_account_costs = false;
	query.wants_heap_alone = true;

	g_autoptr(profile) part = profile_new(view, &query, NULL);

	return part ? (struct pool_costs){ pool, part->total, g_hash_table_ref(part->sites) } :
		      (struct pool_costs){ pool, .sites = sites_new() };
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

		struct pool_costs costs = add_up(profile, i);

		if (costs.total.of[METRIC_ALLOCS] || costs.total.of[METRIC_PEAK_BYTES] ||
		    costs.total.of[METRIC_LIVE_ALLOCS])
			g_array_append_val(pools, costs);
		else
			pool_costs_clear(&costs);
	}
	g_array_sort(pools, compare_pools);
	return pools;
}
