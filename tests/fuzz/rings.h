/*
 * The input of the target `rings`: a byte of options, and then pieces. Each is a struct ring_step,
 * and for most a run of records.
 */
#pragma once

#include "tests/fuzz/service.h"

enum { RINGS = 4 };

enum ring_option {
	WITH_TIMER = 1 << 0,
	WITH_WAITS = 1 << 1,
	WITH_LEAKS = 1 << 2,
	WITH_SAMPLED_HEAP = 1 << 3,
	WITH_PAUSE = 1 << 4,
	WITH_KEEP = 1 << 5,
	WITH_INTERRUPTION = 1 << 6,
	WITHOUT_HEAP = 1 << 7,
};

enum ring_action {
	RING_APPEND,
	RING_APPEND_AND_AWAIT,
	/* For these two, a 16-bit offset and the bytes to put there follow. */
	RING_SCRIBBLE,
	RING_SCRIBBLE_ON_HEADER,
	RING_SNAPSHOT,
	RING_ACTIONS
};

struct ring_step {
	uint8_t action, ring;
	uint8_t image; /* takes the ring, if that is free */
	uint8_t padding;
};

void rings_add_seeds(GPtrArray *seeds);
