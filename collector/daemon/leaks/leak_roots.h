/*
 * Where a process that is about to end may keep pointers. That is all the memory it has written,
 * less what is known to be dead or not its own: so memory of an unknown kind causes no false leak.
 */
#pragma once

#include "collector/daemon/leaks/freezer.h"
#include "collector/daemon/leaks/leak_graph.h"

struct root_search {
	const struct image *image;
	const struct leak_request *request;
	struct host_memory *memory;
	const GArray *threads;	/* of struct frozen_thread; NULL if only the waiting one lives */
	uint64_t resized_bytes; /* the most that a thread may be moving between two blocks */
};

void leak_roots_add(struct leak_graph *graph, const struct root_search *search);
