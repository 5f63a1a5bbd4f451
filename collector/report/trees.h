/* Callers and callees, drawn as a tree. */
#pragma once

#include "collector/analysis/outline.h"
#include "collector/report/page.h"

void trees_put(struct page *page, const struct profile *profile, const struct outline *outline);
