/* All the books of one recording, for what has to go through every one of them. */
#pragma once

#include "collector/daemon/memory/memory_watch.h"

struct books {
	struct ledger *ledger;
	struct processes *processes;
	struct drain *drain;
	struct memory_watch *memory;
	struct sampling_run *sampling;
	const struct shared *shared;
	struct capture_run *run;
};

/* Writes all that is known as of the latest drain, and returns that time. */
uint64_t books_catch_up(const struct books *books, uint64_t ticks);

/*
 * After that, writes what closes the file as it then stands: to `fd` for a snapshot, or with -1 to
 * the file itself, which ends a period.
 */
bool books_write_ending(const struct books *books, int fd, GError **error);

/* For a new period, which has peaks of its own. */
void books_restart_peaks(const struct books *books, uint64_t time_ns);
