/* How reports mark the figures of a sampled heap. Each of these does nothing for any other. */
#pragma once

#include "collector/analysis/estimate.h"
#include "collector/report/json_writer.h"
#include "collector/report/page.h"

#define ESTIMATES_COLUMN_WIDTH 7

/* A line for the head of a report. */
void estimates_put_notice(struct page *page, const struct profile *profile, unsigned indent);

/* Each goes after the figure. The second takes ESTIMATES_COLUMN_WIDTH columns. */
void estimates_put_total_error(struct page *page, const struct profile *profile,
			       enum metric metric);
void estimates_put_site_error(struct page *page, const struct profile *profile,
			      const struct site_costs *site, enum metric metric);

/* For any figure of the query's metric: its error after a space, or else nothing. */
struct figure estimates_error_text(const struct page *page, const struct profile *profile,
				   int64_t figure);
/* The same, as the key `error`. */
void estimates_write_error(yajl_gen json, const struct profile *profile, int64_t figure);

/* The key `estimate`, which is null for an exact heap. */
void estimates_write(yajl_gen json, const struct profile *profile);
/* The key `errors`, beside a site's `totals` or those of a process or thread. */
void estimates_write_site(yajl_gen json, const struct profile *profile,
			  const struct site_costs *site);
void estimates_write_task(yajl_gen json, const struct profile *profile, const struct costs *costs);
