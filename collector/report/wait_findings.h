/* What the summary and the tables say of waits and locks. A `limit` of 0 shows every row. */
#pragma once

#include "collector/analysis/waits.h"
#include "collector/report/page.h"

/* Whether the waits are long enough to be worth a part of the summary. */
bool wait_findings_matter(const struct profile *profile, const struct wait_ranking *ranking);

/* The sentence for a run that is mostly waiting, or mostly queued. */
void wait_findings_put_headline(struct page *page, const struct profile *profile,
				const struct wait_ranking *ranking, enum dominant dominant);

/* The summary's section, with about that many lines of findings. */
void wait_findings_put(struct page *page, const struct profile *profile,
		       const struct wait_ranking *ranking, unsigned lines);

void wait_findings_put_table(struct page *page, const struct profile *profile,
			     const struct wait_ranking *ranking, unsigned limit);
void wait_findings_put_locks(struct page *page, const struct profile *profile,
			     const struct wait_ranking *ranking, unsigned limit);

/* A length, what it was spent on, and where; the place starts at `place_column` if it can. */
void wait_findings_put_line(struct page *page, const struct profile *profile,
			    const struct wait_row *row, const char *what, unsigned place_column);

/* Where the words of such a line start. */
#define WAIT_TEXT_COLUMN 15
