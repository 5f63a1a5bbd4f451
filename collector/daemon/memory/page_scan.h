/*
 * One look at the pages of some processes, in three steps: count them, find them, and split them by
 * owner. A drain may come before the third, so that the books are no older than the pages. Each
 * process is split by itself and as part of the tree, in which a shared page counts once.
 */
#pragma once

#include "collector/daemon/drain.h"
#include "collector/daemon/processes/procfs.h"

/* Resident memory by owner. */
struct page_split {
	GArray *holdings; /* NULL if there is none */
	uint64_t bytes, time_ns;
	uint32_t flags; /* enum capture_snapshot_flag */
};

void page_split_clear(struct page_split *split);

struct scanned_process {
	/* The caller fills these in. */
	uint32_t pid, image_index;
	const struct image *image; /* NULL if it has no agent */
	struct procfs_resident resident;
	uint64_t forked_bytes; /* what it had resident from the start */
	bool is_junior;	       /* it is kin by fork to an earlier one, who gets the shared pages */
	bool wants_split;      /* by itself; before the second step */

	uint64_t bytes_in_tree; /* after the first step, with the agent's private pages */
	bool has_shrunk;	/* or ended, while it was read */
	uint64_t profiler_bytes;
	struct page_split split;

	uint32_t flags;
	GArray *areas, *file_runs_in_tree, *runs, *private_runs;
	GArray *own_ranges; /* the agent's, when the pages were found: it may move them afterwards
			     */
};

struct page_scan {
	struct ledger *ledger;
	const struct drain *drain;
	struct tree_header *header;
	struct scanned_process *first, *end; /* the oldest first; for g_free() */
	uint64_t time_ns;
	bool wants_split; /* of the tree; before the second step */

	uint64_t bytes; /* after the first step */
	bool is_torn;	/* a process shrank or ended meanwhile, so the sum is of no one instant */
	struct page_split split;

	uint64_t deadline_ns, sibling_bytes;
};

void page_scan_count(struct page_scan *scan);
void page_scan_find(struct page_scan *scan);
void page_scan_split(struct page_scan *scan);
void page_scan_clear(struct page_scan *scan);
