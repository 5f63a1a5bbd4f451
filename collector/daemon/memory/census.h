/*
 * Census: follows the resident memory of each process of a tree. Between two counts of their pages,
 * the tree's size is a guess from those of its members.
 */
#pragma once

#include "collector/daemon/drain.h"
#include "collector/daemon/memory/peak_gauge.h"
#include "collector/daemon/processes/procfs.h"

/* Smaller changes are not written. */
#define CENSUS_READING_SHARE 64

/* One program in one process. */
struct member {
	struct process *process;
	uint64_t program_ticks;
	uint32_t image_index;
	struct image *image; /* NULL if it has no agent */
	uint32_t family;     /* the index of the process that it is a fork of, or else its own */
	uint64_t poll;	     /* the latest that found it */

	uint32_t reader; /* the thread through which /proc shows its memory */
	struct procfs_resident resident;
	/* Followed only while it has kin by fork. */
	uint64_t kin_poll, faults, counted_faults, counted_bytes;
	uint64_t forked_bytes, written_bytes;
	int64_t booked_profiler_bytes;	 /* the image's own count, at the latest reading */
	int64_t unbooked_profiler_bytes; /* what a scan found beyond it */
	uint64_t shared_bytes;		 /* which the tree counts for another */
	struct peak_gauge gauge;
	enum scan_urge urge;
};

struct census {
	struct drain *drain;
	struct processes *processes;
	struct ledger *ledger;
	GHashTable *members; /* by process */
	GPtrArray *present;  /* the members at the latest poll, the oldest first */
	uint64_t poll, polled_ns;

	struct peak_gauge gauge; /* of the tree */
	enum scan_urge urge;
	uint64_t written_bytes;
	bool has_changed_members; /* since the last count */
	/* The most that may have been copied on write since then. */
	uint64_t copied_bytes;
	bool is_copying;
	/* The most that the tree may have had since then, if it matters. */
	uint64_t uncounted_bytes;
	uint64_t missed_bytes; /* the highest such that no count can make up for */
};

void census_init(struct census *census, struct processes *processes, struct drain *drain);
void census_deinit(struct census *census);

/* Reads each member's size, and sets its urge for a scan and the tree's. */
void census_read(struct census *census, uint64_t time_ns);
/* Records the tree's size, if that has changed enough. */
void census_write_tree(struct census *census, uint64_t bytes);

/* As those of memory_watch.h. */
void census_save(struct census *census);
void census_restart(struct census *census);
void census_note_needs(const struct census *census, struct needs *needs);

/* NULL if the process has no agent, or is on its way to another program. */
struct image *census_image_of(const struct process *process);
bool member_is_fork(const struct member *member);
/* Its agent's memory, as of the latest drain_load_rings(), is about what it was at the reading. */
bool member_has_steady_agent(const struct member *member);
