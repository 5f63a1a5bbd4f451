#include "collector/analysis/estimate.h"

#include <math.h>

#define DEVIATIONS 2.0
/* A scale is rounded up, by at most this more than 1. */
#define SCALE_SLACK 0.6

/*
 * A block of scale k adds k - 1 to the variance of a count, so this is the most variance for each
 * unit of a figure whose blocks lie in those size classes.
 */
static double variance_per_unit(const struct capture_run *run, enum metric metric, uint32_t classes)
{
	if (!classes)
		return 0;

	int lowest = g_bit_nth_lsf(classes, -1), highest = g_bit_nth_msf(classes, -1);
	double mean = run->sample_bytes;
	double least =
		(lowest ? (double)capture_size_limits[lowest - 1] + 1 : 0) + run->sample_charge;

	if (least >= mean)
		return 0;
	if (metrics[metric].unit == UNIT_COUNT)
		return mean / MAX(least, 1) + SCALE_SLACK;
	return mean + SCALE_SLACK * MIN((double)capture_size_limits[highest], mean);
}

/* A peak is the highest of as many estimates as there were samples, so it errs on the high side. */
static double deviations(const struct profile *profile, enum metric metric)
{
	const struct capture_run *run = profile->capture->run;
	double weight = (double)profile->total.of[METRIC_ALLOC_BYTES] +
			(double)profile->total.of[METRIC_ALLOCS] * run->sample_charge;

	if (metric != METRIC_PEAK_BYTES)
		return DEVIATIONS;
	return sqrt(DEVIATIONS * DEVIATIONS + 2 * log1p(MAX(weight, 0) / run->sample_bytes));
}

/* One end of a score interval, which unlike the plain one holds for few samples or none. */
static double score_bound(double variance, double per_unit, double z)
{
	double half = z * per_unit / 2;

	return z * (half + sqrt(variance + half * half));
}

static int64_t error_of(const struct profile *profile, enum metric metric, double variance,
			double per_unit)
{
	double above = score_bound(variance, per_unit, DEVIATIONS);
	double below = -score_bound(variance, per_unit, -deviations(profile, metric));

	return (int64_t)MIN(ceil(MAX(above, below)), 0x1p62);
}

static double site_variance(const struct profile *profile, const struct site_costs *site,
			    enum metric metric)
{
	return (double)MAX(site->costs.of[metric], 0) *
	       variance_per_unit(profile->capture->run, metric, site->size_classes);
}

/* What the smallest blocks may hide, though no sample shows one. */
static double unseen_per_unit(const struct profile *profile, enum metric metric)
{
	return variance_per_unit(profile->capture->run, metric, 1);
}

int64_t estimate_error_of_total(const struct profile *profile, enum metric metric)
{
	GHashTableIter iterator;
	double variance = 0;

	g_hash_table_iter_init(&iterator, profile->sites);
	for (void *site; g_hash_table_iter_next(&iterator, &site, NULL);)
		variance += site_variance(profile, site, metric);
	return error_of(profile, metric, variance, unseen_per_unit(profile, metric));
}

int64_t estimate_error_of_site(const struct profile *profile, const struct site_costs *site,
			       enum metric metric)
{
	return error_of(profile, metric, site_variance(profile, site, metric),
			variance_per_unit(profile->capture->run, metric, site->size_classes));
}

int64_t estimate_error(const struct profile *profile, enum metric metric, int64_t figure)
{
	double per_unit = variance_per_unit(profile->capture->run, metric, ESTIMATE_ANY_SIZE);

	return error_of(profile, metric, (double)MAX(figure, 0) * per_unit,
			unseen_per_unit(profile, metric));
}

double estimate_variance_per_unit(const struct profile *profile, enum metric metric,
				  uint32_t size_classes)
{
	if (!estimate_concerns(profile, metric))
		return 0;
	return variance_per_unit(profile->capture->run, metric, size_classes ?: ESTIMATE_ANY_SIZE) *
	       pow(deviations(profile, metric) / DEVIATIONS, 2);
}
