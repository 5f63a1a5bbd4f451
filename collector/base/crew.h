/* Crew: shares a list of tasks between the calling thread and helpers, which start on first need.
 */
#pragma once

#include <glib.h>

struct crew;

/* How many cores this thread may run on. */
unsigned crew_count_cores(void);

/* `size` includes the caller. */
struct crew *crew_new(unsigned size);
void crew_free(struct crew *crew);

/*
 * Calls `task` with each index below `count`, on up to `size` threads, and returns when all are
 * done. The caller takes whatever no helper has begun, so one that gets no core holds nothing up.
 */
void crew_run(struct crew *crew, unsigned size, void (*task)(void *data, unsigned index),
	      void *data, unsigned count);
