/* Holds all the threads of a process still, and gives their registers. */
#pragma once

#include "collector/daemon/shared.h"

struct frozen_thread {
	uint32_t tid;
	uint64_t sp, pc, thread_pointer;
	GArray *words; /* of uint64_t: the registers that may be in use */
};

struct freezer;

/* Keeps the heartbeat going while it waits. */
struct freezer *freezer_stop(uint32_t pid, const struct shared *shared);
/* Why they are not all stopped, as a clause; or NULL. */
const char *freezer_problem(const struct freezer *freezer);
/* Of struct frozen_thread. */
const GArray *freezer_threads(const struct freezer *freezer);
/* Lets them go on as if nothing had happened, and frees it. */
void freezer_release(struct freezer *freezer);
