/* What the program has put on the timeline, for people. A `limit` of 0 shows every row. */
#pragma once

#include "collector/report/findings.h"

/* `zones`, `markers` and so on, by enum item_kind: the names of options and of JSON keys. */
extern const char *const timeline_plurals[ITEM_KINDS];

/* The summary's lines on zones and frames, if there are any. */
void timeline_findings_put(struct page *page, const struct profile *profile, enum detail detail);

/* A table for each kind that has a bit in `kinds`, but for empty ones unless `shows_empty`. */
void timeline_findings_put_tables(struct page *page, const struct profile *profile, uint32_t kinds,
				  unsigned limit, bool shows_empty);
