/* An annotation for programs, as docs/annotate.md describes it. Write errors are left in `out`. */
#pragma once

#include <stdio.h>

#include "collector/analysis/annotation.h"
#include "collector/analysis/annotation_choice.h"

void annotation_write_json(FILE *out, const struct annotation *annotation);
void annotation_write_candidates(FILE *out, const struct profile *profile,
				 const GArray *candidates);
