/* Words for waits and locks. */
#pragma once

#include "collector/analysis/waits.h"
#include "collector/report/page.h"

/* `cache_mu`, `table+0x40`, `allocated by pool_new pool.c:7` or `at 0x7ffc10`. Free with g_free().
 */
char *wait_label_lock(const struct profile *profile, uint32_t lock);

/* `read of a pipe` or `lock cache_mu`; not escaped. Free with g_free(). */
char *wait_label(const struct profile *profile, const struct wait_row *row);

/* `refresh a.c:7 < worker`, and the program if there are several, as far as the line has room. */
void wait_label_put_place(struct page *page, const struct profile *profile,
			  const struct wait_row *row);

/* Whether at least the function and its line fit in `width` columns. */
bool wait_label_place_fits(const struct page *page, const struct profile *profile,
			   const struct wait_row *row, unsigned width);

/* What goes before a number of threads. */
static inline const char *wait_label_bound(struct thread_tally threads)
{
	return threads.is_lower_bound ? "at least " : "";
}
