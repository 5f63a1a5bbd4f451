/* `prof report --json`. docs/reports.md describes the object. */
#pragma once

#include <stdio.h>

#include "collector/analysis/outline.h"

/* `limit` is for the sites and the functions; 0 gives all. `outlines` may be empty. */
void json_report_write(FILE *out, const struct profile *profile, unsigned limit, bool by_total,
		       const GPtrArray *outlines);
