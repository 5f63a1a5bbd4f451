/* Which changes in a diff may be mere chance. */
#include <math.h>

#include "collector/analysis/diff.h"
#include "collector/analysis/estimate.h"

/* Two honest runs differ by more than this many standard errors once in twenty times. */
#define NOISE_ERRORS 2

double diff_sample_weight(const struct profile *profile, enum metric metric)
{
	const struct sampling *sampling =
		&profile->samplings[metric == METRIC_WALL ? METRIC_CPU : metric];

	if (estimate_concerns(profile, metric))
		return estimate_variance_per_unit(profile, metric, ESTIMATE_ANY_SIZE);
	if ((!metric_is_of_cpu(metric) && metric != METRIC_WALL) || !sampling->samples)
		return 0;
	return (double)sampling->by_kind[CAPTURE_FRAME_CODE] / (double)sampling->samples;
}

static bool is_noise(const struct profile *const profiles[DIFF_SIDES], enum metric metric,
		     const int64_t costs[DIFF_SIDES], uint32_t size_classes)
{
	bool are_alike = profiles[DIFF_OLD]->capture->run->sample_bytes ==
			 profiles[DIFF_NEW]->capture->run->sample_bytes;
	double variance = 0;

	/* The coarser sample may well have missed all that the other one shows. */
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		variance +=
			estimate_concerns(profiles[side], metric) ?
				estimate_variance_per_unit(profiles[side], metric, size_classes) *
					(double)MAX(costs[side], are_alike ? 0 : costs[!side]) :
				diff_sample_weight(profiles[side], metric) * (double)costs[side];
	return variance > 0 && fabs((double)diff_change(costs)) <= NOISE_ERRORS * sqrt(variance);
}

bool diff_is_noise(const struct diff *diff, const struct diff_costs *costs, bool by_total)
{
	return is_noise(diff->profiles, diff->metric, diff_figures(costs, by_total),
			by_total ? costs->total_classes : costs->self_classes);
}

bool diff_totals_are_noise(const struct profile *const profiles[DIFF_SIDES], enum metric metric)
{
	int64_t costs[DIFF_SIDES];
	double error = 0;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		costs[side] = profiles[side]->total.of[metric];
		if (estimate_concerns(profiles[side], metric))
			error = hypot(error,
				      (double)estimate_error_of_total(profiles[side], metric));
	}
	if (error > 0)
		return fabs((double)diff_change(costs)) <= error;
	/* A total of CPU time is the kernel's own count. */
	return filter_narrows(&profiles[DIFF_NEW]->query->filter) &&
	       is_noise(profiles, metric, costs, 0);
}
