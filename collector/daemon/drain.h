/*
 * Empties a tree's rings in order of time, along with what perf has seen.
 *
 * An event is published before any event that depends on it is stamped. So once the clock has been
 * read, and then the heads, all that the older events depend on is in hand.
 */
#pragma once

#include "collector/daemon/heap/gearbox.h"
#include "collector/daemon/history/needs.h"
#include "collector/daemon/shared.h"
#include "collector/daemon/source.h"
#include "collector/daemon/time/sampling.h"

struct drain;

struct drain_result {
	uint64_t ticks;	       /* everything up to here has been applied */
	uint32_t fullest;      /* the most bytes that one ring held */
	bool is_out_of_memory; /* a ring could not be mapped */
};

struct drain *drain_new(const struct shared *shared, struct ledger *ledger,
			struct processes *processes, struct sampling_run *sampling);
void drain_free(struct drain *drain);
struct gearbox *drain_gearbox(struct drain *drain);

struct drain_result drain_rings(struct drain *drain);
/* Its first step, which also counts the memory of each image's rings. False if out of memory. */
bool drain_load_rings(struct drain *drain);

/*
 * A thread may wait for a scan of its process's pages. The first notes that in the image of each
 * whose records have all been applied, and returns whether there is any. The second lets those
 * threads go on.
 */
bool drain_take_wishes(struct drain *drain);
void drain_grant_wishes(struct drain *drain);

/* Lets the thread go on that waits for a scan for leaks: that of `image`, or all if it is NULL. */
void drain_end_leak_scan(struct drain *drain, const struct image *image);
/* The size of the largest block that one of its threads may be resizing. */
uint64_t drain_largest_release(const struct drain *drain, const struct image *image);

/* Of struct address_range: what the agent of `image`, which may be NULL, says is its own. */
GArray *drain_own_ranges(const struct drain *drain, const struct image *image);

uint64_t drain_lost_events(const struct drain *drain);
/* Tells the writers that nobody reads on. What they then fail to send is after the end, not lost.
 */
void drain_close(struct drain *drain);

void drain_note_needs(const struct drain *drain, struct needs *needs);
