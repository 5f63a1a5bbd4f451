/* The COVERAGE section: what the profile could not see. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* What to say in place of "none" if a gap may hide the program's calls of prof.h, or else NULL. */
const char *blind_spots_why_no_calls(const struct profile *profile);

/* Without `everything`, it keeps to a few lines and to what affects the figures most. */
void blind_spots_put(struct page *page, const struct profile *profile, bool everything);
