/* A baseline: what each test took in some runs. docs/ci.md describes its file. */
#pragma once

#include "collector/analysis/gate/gate_settings.h"
#include "collector/analysis/gate/outcomes.h"

#define BASELINE_FORMAT 1

/* Its name is interned. */
struct baseline_test {
	const char *name;
	unsigned runs, repeats;
	uint32_t signal;	  /* that ended it, or 0 */
	unsigned unscanned_count; /* as in struct test */
	bool has[METRIC_COUNT];
	struct costs low, high;
	GArray *sites;	       /* of struct test_site: those of the run with the most allocations */
	struct costs unlisted; /* the most that any site has which was left out */
};

typedef struct baseline {
	struct gate_settings settings; /* not resolved */
	GPtrArray *tests;	       /* of struct baseline_test */
	GHashTable *by_name;
} baseline;

struct baseline *baseline_new(void);
void baseline_free(struct baseline *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(baseline, baseline_free)

/* Adds one that has no figures. `name` is interned. */
struct baseline_test *baseline_add_test(struct baseline *baseline, const char *name);

/* Lists at most `site_limit` sites for a test, or all for 0. Fails if a figure is not exact. */
struct baseline *baseline_of_outcomes(const GPtrArray *outcomes,
				      const struct gate_settings *settings, unsigned site_limit,
				      GError **error);

/* What a sum over `from` repeats of a command comes to for `to` of them. */
int64_t baseline_scale(int64_t figure, enum metric metric, unsigned from, unsigned to,
		       bool round_up);

/* Free with g_free(). */
char *baseline_format(const struct baseline *baseline);
/* Errors name the file and the line. */
struct baseline *baseline_read(const char *path, GError **error);
