/* How far a test's figure may rise above its baseline before that is no longer noise. */
#pragma once

#include "collector/analysis/gate/baseline.h"

enum allowance_ground {
	ALLOWED_AS_STEADY,
	ALLOWED_BY_SPREAD,
	ALLOWED_FOR_INTERPRETER,
	ALLOWED_AS_TIMING, /* the figure depends on how threads were scheduled */
	ALLOWED_BY_USER,
};

struct allowance {
	int64_t low, high; /* the baseline's, for as many repeats as the test has now */
	enum allowance_ground ground;
	int64_t for_noise;
	int64_t for_machine; /* what longer paths and libc's set-up explain */
};

struct allowance allowance_of(const struct baseline_test *before, const struct outcome *now,
			      enum metric metric, const struct gate_settings *settings);

static inline int64_t allowance_amount(const struct allowance *allowance)
{
	return cost_sum(allowance->for_noise, allowance->for_machine);
}

/* Whether the figure has fallen by more than noise, paths and libc explain. */
bool allowance_is_undercut(const struct allowance *allowance, const struct baseline_test *before,
			   const struct outcome *now, enum metric metric);

enum unsteadiness {
	STEADY,
	UNSTEADY_BY_THREADS,
	UNSTEADY_BY_INTERPRETER,
	UNSTEADY_BY_SPREAD,
	UNSTEADINESSES
};

/* Why a test's peak is not gated unless the user asks. */
enum unsteadiness allowance_judge_peak(const struct baseline_test *before,
				       const struct outcome *now);

/* The range of a figure in the baseline's runs, as a percentage of its highest. */
double allowance_spread_percent(const struct baseline_test *test, enum metric metric);
