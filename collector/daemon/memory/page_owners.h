/* Lays a process's resident pages over its live blocks and mappings, to say whose they are. */
#pragma once

#include "collector/daemon/heap/blocks.h"
#include "collector/daemon/memory/page_map.h"

/* Addresses whose owner the agent has told. */
struct claim {
	uint64_t start, end;
	enum { CLAIM_PROGRAM, CLAIM_ALLOCATOR, CLAIM_PROFILER } owner;
	uint32_t account; /* of the program's */
	bool is_repeat;	  /* inherited from a process that the tree counts it for */
};

struct page_evidence {
	uint32_t image;
	const GArray *areas, *runs;
	bool of_files;		     /* which of the areas the runs are of */
	bool is_of_tree;	     /* so a repeated mapping adds nothing to what is reserved */
	const GArray *claims;	     /* in order of address, and none overlaps another */
	const struct blocks *blocks; /* NULL if the heap is not followed */
	uint32_t account_count;
	uint64_t block_budget;	  /* see block_walk_new() */
	uint64_t inherited_bytes; /* the heap of a fork child's parent, which `blocks` lacks */
	bool lacks_blocks;	  /* and any number of its own, for a pause or a sampled heap */
};

/*
 * Appends each struct capture_holding to `holdings`. They add up to the runs, less the profiler's
 * pages, which go to `*profiler_bytes`. Returns whether the blocks were only sampled.
 */
bool page_owners_find(const struct page_evidence *evidence, GArray *holdings,
		      uint64_t *profiler_bytes);
