/* The functions of prof.h for a program's own allocators. */
#pragma once

#include "agent/writer.h"

void pools_allocated(const char *name, const void *arena, const void *block, size_t size,
		     struct caller caller);
void pools_freeing(const char *name, const void *arena, const void *block);
void pools_discarding(const char *name, const void *arena);
