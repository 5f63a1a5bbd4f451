/* `resident-bytes` and `mapped-bytes`, from the snapshots that the collector took at their peaks.
 */
#pragma once

#include "collector/analysis/metric.h"
#include "collector/capture/reader.h"

struct profile;

/* The snapshots that one of the two metrics describes. */
struct memory_view {
	bool is_known;
	const struct capture_snapshot *snapshot; /* NULL if there is none */
	int64_t bytes;				 /* of the selected processes in it */
	uint32_t process;			 /* whose own it is; 0 for the whole tree's */
	uint32_t *own_snapshots;		 /* by process; 0 for none */
	bool is_outside_window;
	bool misses_peak; /* it is a scan from far below */
};

void memory_costs_add(struct profile *profile);
void memory_view_clear(struct memory_view *view);

const struct memory_view *memory_view_of(const struct profile *profile, enum metric metric);

/* Whether the metric's figures mean anything in a process whose heap was measured. */
bool memory_process_has(const struct profile *profile, uint32_t process, enum metric metric);

/* The snapshot's next holding after `previous`, or its first after NULL; NULL after its last. */
const struct capture_holding *memory_next_holding(const struct capture *capture,
						  const struct capture_snapshot *snapshot,
						  const struct capture_holding *previous);

/* Whether it counts for its account in the two metrics. */
static inline bool memory_holding_is_cost(const struct capture_holding *holding)
{
	return holding->kind == CAPTURE_HOLDING_LIVE || holding->kind == CAPTURE_HOLDING_MAPPED;
}
