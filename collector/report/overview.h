/* The parts of the summary, for reports that go on after it. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* What limits the figures: filters, pauses, sampling, an incomplete capture. */
void overview_put_notices(struct page *page, const struct profile *profile, unsigned indent);

/* Such as "wall 2.40 s". Of a part of a run, nobody knows how long the command ran. */
struct figure overview_duration(const struct profile *profile);

/* The command and how it ended, and then those notices. */
void overview_put_header(struct page *page, const struct profile *profile);

/* The header, the main findings and the coverage: one screen. */
void overview_put(struct page *page, const struct profile *profile);
