/* What reports say of pauses. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"
#include "collector/report/page.h"

/* A line for the head of a report, if any of its window was paused. */
void pause_findings_put_notice(struct page *page, const struct profile *profile, unsigned indent);

/* The keys `paused_ns` and `pauses`. */
void pause_findings_write(yajl_gen json, const struct profile *profile);
