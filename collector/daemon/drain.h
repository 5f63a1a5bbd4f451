/*
 * Empties a tree's rings in order of time, along with what perf has seen.
 *
 * An event is published before any event that depends on it is stamped. So once the clock has been
 * read, and then the heads, all that the older events depend on is in hand.
 */
#pragma once

#include "collector/daemon/sampling.h"
#include "collector/daemon/shared.h"
#include "collector/daemon/source.h"

struct drain;

struct drain_result {
	uint64_t ticks;	       /* everything up to here has been applied */
	uint32_t fullest;      /* the most bytes that one ring held */
	bool is_out_of_memory; /* a ring could not be mapped */
};

struct drain *drain_new(const struct shared *shared, struct ledger *ledger,
			struct processes *processes, struct sampling_run *sampling);
void drain_free(struct drain *drain);

struct drain_result drain_rings(struct drain *drain);

uint64_t drain_lost_events(const struct drain *drain);
