/* For a comparison: how much each figure of this run may vary by chance. */
#include "collector/analysis/diff.h"
#include "collector/analysis/estimate.h"
#include "collector/viewer/dataset.h"

/* Only the lowest and the highest of a figure's size classes matter. */
static void add_variances(struct pack_table *table, const struct profile *profile,
			  enum metric metric)
{
	for (unsigned lowest = 0; lowest < CAPTURE_SIZE_CLASSES; lowest++)
		for (unsigned highest = lowest; highest < CAPTURE_SIZE_CLASSES; highest++) {
			uint32_t ends = 1u << lowest | 1u << highest;

			PACK(table, metric, ends);
			pack_real(table, estimate_variance_per_unit(profile, metric, ends));
		}
}

static void add_classes(struct pack_table *table, const struct profile *profile, enum metric metric)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, profile->sites);
	for (const struct site_costs *site;
	     g_hash_table_iter_next(&iterator, (void **)&site, NULL);)
		if (site->costs.of[metric] && site->size_classes)
			PACK(table, metric, site->site.function, site->size_classes);
}

void dataset_add_chance(struct dataset *set, const struct profile *other)
{
	const struct profile *profile = set->profile, *const both[DIFF_SIDES] = { other, profile };
	g_autoptr(pack_table) chances =
		pack_table_begin(set->pack, "chances", "$sampleWeight isInTotal");
	g_autoptr(pack_table) variances =
		pack_table_begin(set->pack, "variances", "metric ends $perUnit");
	g_autoptr(pack_table) classes =
		pack_table_begin(set->pack, "siteClasses", "metric function classes");

	for (enum metric metric = 0; other && metric < METRIC_COUNT; metric++) {
		pack_real(chances, diff_sample_weight(profile, metric));
		PACK(chances, diff_totals_are_noise(both, metric));
		if (estimate_concerns(profile, metric)) {
			add_variances(variances, profile, metric);
			add_classes(classes, profile, metric);
		}
	}
}
