/* Which function the user means. */
#pragma once

#include "collector/analysis/function_tree.h"

struct choice {
	/* Of struct function_costs: those with a cost that may be meant, highest first. */
	GArray *candidates;
	bool is_guess; /* the pattern fits none of them, but is a part of their names */
};

/*
 * A whole name or linkage name wins over other ways to match; see names_match(). Without a pattern
 * every function is a guess. `module` may be NULL, or a part of a path, or the start of a build id.
 * Fails if there is no candidate.
 */
bool annotation_choose(const struct profile *profile, const char *pattern, const char *module,
		       struct choice *ret, GError **error);
