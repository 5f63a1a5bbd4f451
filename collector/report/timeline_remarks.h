/* What the timeline's tables say of the items that they lack. */
#pragma once

#include "collector/analysis/timeline_sums.h"

/* Whether the window reaches into dropped history. */
bool timeline_lacks_markers(const struct profile *profile);

/* Such as "2 never ended", or NULL. Free with g_free(). */
char *timeline_remark_on(const struct profile *profile, const struct item_sum *sum);

/* For a table without rows. */
const char *timeline_why_none(const struct profile *profile, enum item_kind kind);
