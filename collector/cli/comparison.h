/* Two captures that a command compares, read with the same filters. */
#pragma once

#include "collector/analysis/diff.h"
#include "collector/cli/reading.h"

struct comparison {
	char **paths;
	struct capture *captures[DIFF_SIDES];
	struct profile *profiles[DIFF_SIDES];
};

/* Opens the two paths of `reading`, which it borrows, and settles on a metric for both. */
bool comparison_load(struct comparison *comparison, struct reading *reading, GError **error);

bool comparison_has(const struct comparison *comparison, enum metric metric);
bool comparison_has_any(const struct comparison *comparison);
/* The same, with the capture that lacks it and the reason as an error. */
bool comparison_require(const struct comparison *comparison, enum metric metric, GError **error);

static inline const struct profile *const *comparison_profiles(const struct comparison *comparison)
{
	return (const struct profile *const *)comparison->profiles;
}

void comparison_clear(struct comparison *comparison);

typedef struct comparison comparison;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(comparison, comparison_clear)
