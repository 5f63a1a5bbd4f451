/* What `prof diff --json` prints. */
#pragma once

#include <stdio.h>

#include "collector/analysis/diff.h"

/* `diff` is NULL if its metric was not measured in both. A `limit` of 0 gives every row. */
void diff_json_write(FILE *out, const struct profile *const profiles[DIFF_SIDES],
		     const struct diff *diff, unsigned limit, bool by_total);

/* Fails if its stacks would be too long: see analysis/bulk.h. */
bool diff_json_check(const struct diff *diff, unsigned limit, GError **error);
