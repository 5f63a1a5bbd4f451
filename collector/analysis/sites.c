#include "collector/analysis/sites.h"

#include "collector/base/pairs.h"

static struct site site_at(const struct capture *capture, struct blame *blame, struct stack_end end)
{
	const struct capture_place *place = &capture->places[blame_pool_unknown(blame, end.place)];
	struct site site = {
		place->function, place->source, place->line, end.via, 0, end.in_kernel
	};

	if (end.node && !capture->functions[place->function].named)
		site.caller = blame_named_caller(blame, end.node);
	return site;
}

struct site site_of_stack(const struct capture *capture, struct blame *blame, uint32_t node,
			  bool fold)
{
	return site_at(capture, blame, blame_stack_end(blame, node, fold));
}

struct site site_of_sample(const struct capture *capture, struct blame *blame, uint32_t node,
			   bool fold)
{
	return site_at(capture, blame, blame_sample_end(blame, node, fold));
}

static guint site_hash(const void *key)
{
	const struct site *site = key;

	return HASH_OF(site->function, site->source, site->line, site->via, site->caller);
}

static gboolean site_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct site)) == 0;
}

GHashTable *sites_new(void)
{
	return g_hash_table_new_full(site_hash, site_equal, g_free, NULL);
}

struct site_costs *sites_intern(GHashTable *sites, struct site site)
{
	struct site_costs *entry = g_hash_table_lookup(sites, &site);

	if (!entry) {
		entry = g_new0(struct site_costs, 1);
		entry->site = site;
		g_hash_table_add(sites, entry);
	}
	return entry;
}

static int compare_sites(const void *left, const void *right, void *data)
{
	const struct site_costs *a = *(void *const *)left, *b = *(void *const *)right;
	enum metric metric = GPOINTER_TO_UINT(data);

	return cost_order(a->costs.of[metric], b->costs.of[metric]) ?:
		       cost_order(a->costs.of[METRIC_ALLOC_BYTES], b->costs.of[METRIC_ALLOC_BYTES]) ?:
		       memcmp(&a->site, &b->site, sizeof(a->site));
}

GPtrArray *sites_rank(GHashTable *sites, enum metric metric)
{
	GPtrArray *ranked = g_ptr_array_new();
	GHashTableIter iterator;
	void *entry;

	g_hash_table_iter_init(&iterator, sites);
	while (g_hash_table_iter_next(&iterator, &entry, NULL))
		if (((struct site_costs *)entry)->costs.of[metric])
			g_ptr_array_add(ranked, entry);
	g_ptr_array_sort_with_data(ranked, compare_sites, GUINT_TO_POINTER(metric));
	return ranked;
}
