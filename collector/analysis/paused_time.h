/* How much of a selection's window was not recorded. */
#pragma once

#include "collector/analysis/selection.h"

struct paused_time {
	int64_t ns;
	uint32_t count;
	bool is_all; /* so no figure is known of the window */
};

struct paused_time paused_time_of(const struct selection *selection);
struct paused_time paused_time_between(const struct capture *capture, uint64_t from_ns,
				       uint64_t to_ns);

/* Whether the whole life of a process lies in one pause. */
bool paused_time_covers(const struct capture *capture, uint32_t process);
