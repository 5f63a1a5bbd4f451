/* What all the processes of a tree add to. */
#pragma once

#include "collector/daemon/code/modules.h"
#include "collector/daemon/memory/mappings.h"
#include "collector/daemon/pause_state.h"
#include "collector/daemon/time/samples.h"

struct ledger {
	struct heap heap;
	uint32_t sample_bytes; /* 0 unless the heap is sampled */
	struct tree_mappings mappings;
	struct samples samples;
	struct pause_state pause;
	struct pools *pools; /* NULL until there is one */
	struct call_tree call_tree;
	struct locks *locks; /* NULL if they are not recorded */
	struct timeline_books *timeline;
	struct modules *modules;
	GQueue *leak_requests; /* the images that wait for a scan; NULL unless leaks are sought */
	uint32_t generated_module; /* its index in the capture, once there is one */
	struct capture_writer *writer;
	struct clock clock;
};
