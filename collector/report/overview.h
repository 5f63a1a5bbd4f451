/* The parts of the summary, for reports that go on after it. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* The command and how it ended, the filters, and a warning if the capture is incomplete. */
void overview_put_header(struct page *page, const struct profile *profile);

/* The header, the main findings and the coverage: one screen. */
void overview_put(struct page *page, const struct profile *profile);
