#include "collector/analysis/gate/allowance.h"

#include <math.h>

#include "collector/analysis/gate/site_changes.h"

enum {
	STEADY_PEAK_PERCENT = 2,
	/* A block that has grown by no more may hold a path. If its size says otherwise, the larger
	   cap holds. */
	PATH_GROWTH_BYTES = 256,
	PATH_CAP_BYTES = 2048,
	PATH_CAP_PERCENT = 2,
	/* Shorter paths are not looked for, so a smaller fall in bytes is not reported. */
	LEAST_FALL_PERCENT = 10,
	/* A locale takes about 200 blocks, and a stream's buffer up to 128 KiB. */
	SYSTEM_CAP_BLOCKS = 1000,
	SYSTEM_CAP_BYTES = 1 << 20,
	/* libc makes a table for a new thread, unless one that has ended left its own. */
	THREAD_BLOCKS = 4,
	THREAD_BYTES = 2048,
};

/* The least noise to expect: a share of the figure, and an amount in each unit. */
struct noise_floor {
	double percent;
	int64_t amounts[UNIT_NANOSECONDS + 1];
};

static const struct noise_floor of_interpreters = {
	2, { [UNIT_COUNT] = 100, [UNIT_BYTES] = 64 << 10 }
};
static const struct noise_floor of_timing = {
	50, { [UNIT_COUNT] = 100, [UNIT_BYTES] = 1 << 20, [UNIT_NANOSECONDS] = 50000000 }
};
static const struct noise_floor of_instructions = { 5, { [UNIT_COUNT] = 1000000 } };

/* Low enough that two of them can be added. */
static int64_t rounded_up(double amount)
{
	return (int64_t)ceil(CLAMP(amount, 0, 0x1p61));
}

static int64_t percent_of(int64_t figure, double percent)
{
	return rounded_up((double)figure * percent / 100);
}

double allowance_spread_percent(const struct baseline_test *test, enum metric metric)
{
	int64_t high = test->high.of[metric];

	return high ? 100.0 * (double)(high - test->low.of[metric]) / (double)high : 0;
}

enum unsteadiness allowance_judge_peak(const struct baseline_test *before,
				       const struct outcome *now)
{
	if (allowance_spread_percent(before, METRIC_PEAK_BYTES) > STEADY_PEAK_PERCENT)
		return UNSTEADY_BY_SPREAD;
	/* Threads that took turns in every run so far may overlap on another machine. */
	return now->is_interpreted ? UNSTEADY_BY_INTERPRETER :
	       now->thread_count   ? UNSTEADY_BY_THREADS :
				     STEADY;
}

/* The fewer the runs, the more their range falls short of what later ones will show. */
static int64_t noise_by_spread(const struct allowance *allowance, unsigned runs)
{
	double range = (double)(allowance->high - allowance->low);
	double factor = runs <= 2 ? 6 : runs == 3 ? 4 : runs <= 5 ? 3 : runs < 10 ? 2 : 1.5;

	return MAX(rounded_up(factor * range),
		   MIN(percent_of(allowance->high, 1), rounded_up(20 * range)));
}

static const struct noise_floor *floor_of(const struct outcome *now, enum metric metric)
{
	if (metric == METRIC_INSTRUCTIONS)
		return &of_instructions;
	if (metric_is_sampled(metric) || metric == METRIC_RESIDENT_BYTES ||
	    (metrics[metric].moment == METRIC_AT_PEAK &&
	     (now->thread_count || now->is_interpreted)))
		return &of_timing;
	return now->is_interpreted ? &of_interpreters : NULL;
}

static void allow_for_noise(struct allowance *allowance, const struct baseline_test *before,
			    const struct outcome *now, enum metric metric)
{
	const struct noise_floor *floor = floor_of(now, metric);

	allowance->for_noise = noise_by_spread(allowance, before->runs);
	allowance->ground = allowance->for_noise ? ALLOWED_BY_SPREAD : ALLOWED_AS_STEADY;
	if (!floor)
		return;

	/* A test that had no leak is allowed none. */
	int64_t least = MAX(percent_of(allowance->high, floor->percent),
			    metric_is_of_leaks(metric) ? 0 : floor->amounts[metrics[metric].unit]);

	if (least > allowance->for_noise) {
		allowance->for_noise = least;
		allowance->ground =
			floor == &of_interpreters ? ALLOWED_FOR_INTERPRETER : ALLOWED_AS_TIMING;
	}
}

static int64_t path_cap(int64_t figure)
{
	return MAX(PATH_CAP_BYTES, percent_of(figure, PATH_CAP_PERCENT));
}

/* Blocks whose size is that of a path of the test, and has no alignment to suggest a struct. */
static bool holds_paths(const struct site_change *change, const struct outcome *now)
{
	const int64_t *figures = change->site->costs.of;
	int64_t count = MAX(figures[METRIC_ALLOCS], 1), size = figures[METRIC_ALLOC_BYTES] / count;
	int64_t growth = (change->now - change->before) / change->blocks;

	return size >= (int64_t)now->shortest_path && size <= (int64_t)now->longest_path &&
	       (figures[METRIC_ALLOC_BYTES] % count || size % 8 || growth % 8);
}

/* The growth of sites that make as many blocks as before, each only a little larger. */
static int64_t path_growth(const struct baseline_test *before, const struct outcome *now,
			   enum metric metric, int64_t cap)
{
	g_autoptr(GArray) changes = site_changes_find(before, now, metric);
	int64_t likely = 0, possible = 0;

	for (guint i = 0; i < changes->len; i++) {
		const struct site_change *change = &g_array_index(changes, struct site_change, i);
		int64_t growth = cost_difference(change->now, change->before);

		if (change->has_same_count && growth > 0 &&
		    (growth - 1) / PATH_GROWTH_BYTES < change->blocks &&
		    (metric_is_of_leaks(metric) || !test_site_is_systems(change->site)))
			cost_add(holds_paths(change, now) ? &likely : &possible, growth);
	}
	return cost_sum(likely, MIN(possible, cap));
}

static int64_t system_cap(const struct outcome *now, enum metric metric)
{
	if (metrics[metric].source != METRIC_SOURCE_HEAP)
		return 0;
	return metrics[metric].unit == UNIT_BYTES ?
		       (int64_t)SYSTEM_CAP_BYTES * now->repeats +
			       (int64_t)THREAD_BYTES * now->thread_count :
		       (int64_t)SYSTEM_CAP_BLOCKS * now->repeats +
			       (int64_t)THREAD_BLOCKS * now->thread_count;
}

static bool may_hold_paths(enum metric metric)
{
	return metrics[metric].unit == UNIT_BYTES &&
	       metrics[metric].source != METRIC_SOURCE_SNAPSHOTS;
}

static int64_t allow_for_machine(const struct allowance *allowance,
				 const struct baseline_test *before, const struct outcome *now,
				 enum metric metric)
{
	int64_t of_system = site_changes_of_system(before, now, metric);
	int64_t of_paths = may_hold_paths(metric) ?
				   path_growth(before, now, metric, path_cap(allowance->high)) :
				   0;

	/* One path's worth, where sites have moved too and cannot be told. */
	if (may_hold_paths(metric) && !metric_is_of_leaks(metric))
		of_paths = MAX(of_paths, PATH_GROWTH_BYTES);
	return CLAMP(of_system, 0, system_cap(now, metric)) + MAX(of_paths, 0);
}

struct allowance allowance_of(const struct baseline_test *before, const struct outcome *now,
			      enum metric metric, const struct gate_settings *settings)
{
	const struct given_allowance *given = &settings->allowances[metric];
	struct allowance allowance = {
		.low = baseline_scale(before->low.of[metric], metric, before->repeats, now->repeats,
				      false),
		.high = baseline_scale(before->high.of[metric], metric, before->repeats,
				       now->repeats, true),
	};

	if (given->text) {
		allowance.ground = ALLOWED_BY_USER;
		allowance.for_noise = MAX(rounded_up((double)given->amount),
					  percent_of(allowance.high, given->percent));
		return allowance;
	}
	allow_for_noise(&allowance, before, now, metric);
	if (now->total.of[metric] - allowance.high > allowance.for_noise)
		allowance.for_machine = allow_for_machine(&allowance, before, now, metric);
	return allowance;
}

bool allowance_is_undercut(const struct allowance *allowance, const struct baseline_test *before,
			   const struct outcome *now, enum metric metric)
{
	int64_t fall = allowance->low - now->total.of[metric] - allowance->for_noise;

	if (fall <= 0)
		return false;

	int64_t of_system = cost_difference(0, site_changes_of_system(before, now, metric));

	return fall > CLAMP(of_system, 0, system_cap(now, metric)) +
			      (may_hold_paths(metric) ?
				       MAX(PATH_CAP_BYTES,
					   percent_of(allowance->low, LEAST_FALL_PERCENT)) :
				       0);
}
