/* The functions that a name may stand for, for people. */
#pragma once

#include "collector/analysis/annotation_choice.h"
#include "collector/report/page.h"

/* Numbered from 1. Unless `shows_all` is set, only the first screen of them. */
void annotation_put_candidates(struct page *page, const struct profile *profile,
			       const GArray *candidates, bool shows_all);
