/* What reports say of the program's own pools. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/findings.h"
#include "collector/report/json_writer.h"

/* The summary's section, if there are pools and none was chosen. */
void pool_findings_put(struct page *page, const struct profile *profile, enum detail detail);
/* A `limit` of 0 shows every row. */
void pool_findings_put_table(struct page *page, const struct profile *profile, unsigned limit);

/* The keys `pool` and `pools`. */
void pool_findings_write(yajl_gen json, const struct profile *profile, unsigned limit);
