/* The tables that rank processes, threads and tests. A `limit` of 0 shows every row. */
#pragma once

#include "collector/analysis/gate/tests.h"
#include "collector/report/page.h"

void task_tables_put_processes(struct page *page, const struct profile *profile, unsigned limit);
void task_tables_put_threads(struct page *page, const struct profile *profile, unsigned limit);
void task_tables_put_tests(struct page *page, const struct profile *profile,
			   const struct test_list *list, unsigned limit);
