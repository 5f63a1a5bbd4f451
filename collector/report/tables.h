/* The ranked tables of `prof report`. A `limit` of 0 shows every row. */
#pragma once

#include "collector/analysis/tests.h"
#include "collector/report/page.h"

void tables_put_sites(struct page *page, const struct profile *profile, unsigned limit);
/* `metric` is one that profile_by_account() has. */
void tables_put_functions(struct page *page, const struct profile *profile, enum metric metric,
			  unsigned limit, bool by_total);
void tables_put_processes(struct page *page, const struct profile *profile, unsigned limit);
void tables_put_threads(struct page *page, const struct profile *profile, unsigned limit);
void tables_put_tests(struct page *page, const struct profile *profile,
		      const struct test_list *list, unsigned limit);

static inline unsigned rows_within(unsigned count, unsigned limit)
{
	return limit ? MIN(count, limit) : count;
}
