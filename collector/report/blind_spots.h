/* The COVERAGE section: what the profile could not see. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* Without `everything`, it keeps to a few lines and to what affects the figures most. */
void blind_spots_put(struct page *page, const struct profile *profile, bool everything);
