/* The stack of a sleeping thread, read from outside. */
#pragma once

#include "collector/daemon/processes/process_table.h"
#include "collector/sampling/task.h"

/* One process's code. Starts from zeroes. */
struct sleepers {
	struct address_space *space;
	/* When that was read, and what was known of the program then. */
	uint64_t read_ns;
	const struct roster *roster;
	guint module_count;
	bool was_whole; /* the latest stack */
};

struct sleeper {
	uint32_t tid;
	uint64_t turns; /* as read before the call */
	const struct task_call *call;
};

void sleepers_deinit(struct sleepers *sleepers);

/* Its node, or 0 if the thread woke before it could be had. The process must have a roster. */
uint32_t sleepers_node(struct sleepers *sleepers, struct ledger *ledger,
		       const struct process *process, struct sleeper sleeper, uint64_t time_ns);
