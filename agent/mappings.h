/* What the mapping hooks tell the agent, in the same order as for the heap. */
#pragma once

#include "agent/writer.h"

/* After the real call. `allocator` is the module of malloc() unless that is libc, or NULL. */
void mappings_added(const void *start, size_t size, struct caller caller,
		    const struct link_map *allocator);

/* Before the real call, and after it if it has failed. */
void mappings_removing(const void *start, size_t size);
void mappings_removal_failed(const void *start, size_t size);
