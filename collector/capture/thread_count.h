/* How many threads or fibers an entry stands for. */
#pragma once

#include <glib.h>

#include "collector/capture/records.h"

/* One that ended in an earlier period is listed only for its blocks' sake, and counts there. */
static inline uint32_t capture_thread_count(const struct capture_thread *thread)
{
	return thread->ended && !thread->end_ns ? 0 : MAX(thread->folded, 1);
}
