/* The selected markers, added up by text. Each may have its own text, so a sum is kept small. */
#pragma once

#include "collector/analysis/selection.h"

struct marker_sum {
	const char *text;
	uint64_t first_ns, last_ns;
	uint32_t count;
	uint32_t thread; /* of the first; 0 if that came from outside */
};

/* Of struct marker_sum, in order of time. The texts belong to the capture. */
GArray *markers_add_up(const struct selection *selection);
