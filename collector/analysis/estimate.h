/*
 * How far the figures of a sampled heap may be from the truth. Each error holds at least 95 times
 * in 100, and is in the metric's own unit.
 */
#pragma once

#include "collector/analysis/profile.h"

/* As a set of size classes. */
#define ESTIMATE_ANY_SIZE ((1u << CAPTURE_SIZE_CLASSES) - 1)

static inline bool estimate_concerns(const struct profile *profile, enum metric metric)
{
	return profile->capture->run->sample_bytes && metrics[metric].source == METRIC_SOURCE_HEAP;
}

/* Whether the metric needs every block, so that a sample says nothing of it. */
static inline bool estimate_rules_out(const struct capture *capture, enum metric metric)
{
	return capture->run->sample_bytes &&
	       (metric == METRIC_TEMP_ALLOCS || metric == METRIC_RESIDENT_BYTES ||
		metric == METRIC_LEAKED_ALLOCS || metric == METRIC_LEAKED_BYTES);
}

int64_t estimate_error_of_total(const struct profile *profile, enum metric metric);
int64_t estimate_error_of_site(const struct profile *profile, const struct site_costs *site,
			       enum metric metric);
/* For any other figure, whose blocks may have any size. */
int64_t estimate_error(const struct profile *profile, enum metric metric, int64_t figure);

/*
 * The most variance that each unit adds to a figure whose blocks lie in those size classes, or in
 * any if there are none. It is widened where two deviations would be too few. 0 if it is exact.
 */
double estimate_variance_per_unit(const struct profile *profile, enum metric metric,
				  uint32_t size_classes);
