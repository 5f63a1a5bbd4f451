/* A sampled metric over time. */
#pragma once

#include "collector/analysis/profile.h"

/*
 * The selected samples of code, and waits, in each of `count` equal parts of the window. The other
 * costs have no time that is exact enough. `metric` must have been measured. Free with g_free().
 */
int64_t *activity_over_time(const struct profile *profile, enum metric metric, unsigned count);

/* When a part starts; with `part` equal to `count`, when the last ends. */
uint64_t activity_border_ns(const struct selection *selection, unsigned part, unsigned count);

/* The query's metric if that is sampled, or else `cpu`. */
static inline enum metric activity_metric(const struct profile *profile)
{
	return metric_is_sampled(profile->query->metric) ? profile->query->metric : METRIC_CPU;
}
