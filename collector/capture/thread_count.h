/* How many threads or fibers an entry stands for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "collector/capture/records.h"

/* Those that have some cost. A folded entry does not tell how many of its threads had it. */
struct thread_tally {
	uint32_t count;
	bool is_lower_bound;
};

static inline void thread_tally_add(struct thread_tally *tally, const struct capture_thread *thread)
{
	tally->count++;
	tally->is_lower_bound |= thread->folded > 1;
}

/* One that ended in an earlier period is listed only for its blocks' sake, and counts there. */
static inline uint32_t capture_thread_count(const struct capture_thread *thread)
{
	return thread->ended && !thread->end_ns ? 0 : MAX(thread->folded, 1);
}
