#include "collector/analysis/hotspots.h"

static int compare_hotspots(const void *left, const void *right)
{
	const struct hotspot *a = left, *b = right;

	return cost_order(a->cost, b->cost);
}

GArray *hotspots_rank(const struct profile *profile, enum metric metric)
{
	g_autoptr(GPtrArray) sites = sites_rank(profile->sites, metric);
	/* By function, and by whether in the kernel: an index in the result, plus one. */
	g_autofree uint32_t *numbers =
		g_new0(uint32_t, 2 * (size_t)profile->capture->function_count);
	GArray *hotspots = g_array_new(FALSE, FALSE, sizeof(struct hotspot));

	for (guint i = 0; i < sites->len; i++) {
		const struct site_costs *entry = sites->pdata[i];
		struct hotspot first = { .function = entry->site.via ?: entry->site.function,
					 .heaviest = entry };
		uint32_t *number = &numbers[2 * (size_t)first.function + entry->site.in_kernel];

		if (!*number)
			*number = g_array_append_val(hotspots, first)->len;

		struct hotspot *hotspot = &g_array_index(hotspots, struct hotspot, *number - 1);

		cost_add(&hotspot->cost, entry->costs.of[metric]);
		hotspot->site_count++;
	}
	g_array_sort(hotspots, compare_hotspots);
	return hotspots;
}
