/* The layout that the summary's sections share. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

/* How much room a section may take. */
enum detail { DETAIL_LEAST, DETAIL_LESS, DETAIL_FULL, DETAILS };

/* A function's short name, as the next word of the headline. */
void findings_put_name(struct page *page, const struct capture *capture, uint32_t function);

/* The metric's total, after a `>` if samples that belong in it are known to be missing. */
struct figure findings_total(const struct profile *profile, enum metric metric);

/* The title and the metric's total. The caller goes on with the line. */
void findings_begin_section(struct page *page, const struct profile *profile, enum metric metric,
			    const char *title);

/* A cost and its share of the total. The caller goes on with the line. */
void findings_begin_row(struct page *page, const struct profile *profile, enum metric metric,
			int64_t cost);

/* A remark at the end of a row, if there is room for it. */
void findings_put_detail(struct page *page, const char *detail);
