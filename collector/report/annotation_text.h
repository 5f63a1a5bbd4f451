/* An annotation for people. */
#pragma once

#include "collector/analysis/annotation.h"
#include "collector/report/page.h"

/* Unless `shows_all` is set, a long function is cut down to its hot regions. */
void annotation_put(struct page *page, const struct annotation *annotation, bool shows_all);
