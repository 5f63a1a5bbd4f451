/* Which fiber each thread carries. */
#pragma once

#include "collector/daemon/timeline/timeline_event.h"

/* A table of one image's fibers, by id. */
GHashTable *fibers_new(void);

void fibers_enter(const struct timeline_event *event);
void fibers_end(const struct timeline_event *event);
/* Parts a thread from its fiber, or a fiber from its thread. */
void fibers_part(struct thread *one);
