/*
 * Hotspots: samples grouped by the code that ran, at the grain of a summary. That is a function of
 * the program, or a call into the runtime with all that it did, or the kernel below either.
 */
#pragma once

#include "collector/analysis/profile.h"

struct hotspot {
	uint32_t function;
	int64_t cost;
	uint32_t site_count;
	const struct site_costs *heaviest; /* says whether it is the runtime's, or in the kernel */
};

/* Of struct hotspot, highest first. */
GArray *hotspots_rank(const struct profile *profile, enum metric metric);
