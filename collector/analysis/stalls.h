/* Where threads were when their process or the recording ended, and which were in a deadlock. */
#pragma once

#include "collector/analysis/waits.h"

struct stalled_thread {
	const struct capture_stall *stall;
	struct wait_row row; /* its length is the stall's */
	/* From 1, the same for all threads of one lock cycle; 0 outside any. */
	uint32_t cycle;
	bool holder_has_exited;
	/* It is no last short sleep, and its process did not simply finish without it. */
	bool is_stuck;
};

/* Of struct stalled_thread, the selected ones: cycles, other locks, causes, then the rest. */
GArray *stalls_find(const struct profile *profile);
