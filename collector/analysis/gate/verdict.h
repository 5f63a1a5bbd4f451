/* The verdict of `prof check`: each test against its baseline and its limits. */
#pragma once

#include "collector/analysis/gate/allowance.h"
#include "collector/analysis/gate/site_changes.h"
#include "collector/analysis/gate/test_limits.h"

/* In the order in which they are listed. */
enum ruling_kind {
	RULING_REGRESSION,
	RULING_UNJUDGED,
	RULING_IMPROVEMENT,
	RULING_NEW,
	RULING_MISSING,
	RULING_KINDS
};

/* Strings are interned. */
struct ruling {
	enum ruling_kind kind;
	const char *test; /* NULL if it concerns the whole check */
	const char *why;  /* it could not be judged, as a clause */

	/* The rest is for regressions and improvements. */
	enum metric metric;
	int64_t figure;
	const struct outcome *outcome;
	const struct limit *limit;	    /* that was broken, or else NULL */
	const struct baseline_test *before; /* NULL for a limit, and for a leak that it lacks */
	struct allowance allowance;
	GArray *changes; /* of struct site_change; for a regression only */
	bool is_implied; /* another regression of the test says as much */
};

/* One name, however many runs had it. */
struct judged_test {
	const char *name;
	const struct outcome *outcome; /* NULL if it is missing */
	GPtrArray *rulings;
};

struct verdict_request {
	const struct gate_settings *settings;
	const struct baseline *baseline; /* or NULL */
	const GPtrArray *limits;	 /* of struct limit */
	const struct outcomes *outcomes;
	bool requires_all; /* a missing test cannot be judged */
};

typedef struct verdict {
	GPtrArray *tests;	       /* of struct judged_test, by name */
	GPtrArray *rulings;	       /* by kind, the worst first */
	GPtrArray *notes;	       /* of char *: sentences on what was not gated */
	unsigned counts[RULING_KINDS]; /* without those that are implied */
	unsigned test_count;	       /* that ran */
	GHashTable *by_name;
} verdict;

/* Borrows all that `request` points to. */
struct verdict *verdict_new(const struct verdict_request *request);
/* For a check that could not begin. */
struct verdict *verdict_of_failure(const char *why);
void verdict_free(struct verdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(verdict, verdict_free)

static inline int64_t ruling_bound(const struct ruling *ruling)
{
	return ruling->limit ? ruling->limit->most : ruling->allowance.high;
}
