/* The tables that rank code. A `limit` of 0 shows every row. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/page.h"

void tables_put_sites(struct page *page, const struct profile *profile, unsigned limit);
/* `metric` is one that profile_by_account() has. */
void tables_put_functions(struct page *page, const struct profile *profile, enum metric metric,
			  unsigned limit, bool by_total);
