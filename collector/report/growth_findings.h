/* The call sites that grow steadily, for people and in JSON. A `limit` of 0 shows every row. */
#pragma once

#include "collector/analysis/growth.h"
#include "collector/report/json_writer.h"
#include "collector/report/page.h"

/* For the summary: the fastest few, and only of programs that ran for longer than a short job. */
void growth_findings_put(struct page *page, const struct profile *profile);

/* Unless `is_asked_for`, it puts nothing where nothing grows. */
void growth_findings_put_table(struct page *page, const struct profile *profile, unsigned limit,
			       bool is_asked_for);

void growth_findings_write(yajl_gen json, const struct profile *profile, unsigned limit);
