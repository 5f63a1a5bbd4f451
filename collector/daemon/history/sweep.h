/*
 * Forgets the threads and processes that have ended, and their accounts, so that the collector's
 * memory follows what is alive. A thread stays for as long as a block or a mapping of its does.
 */
#pragma once

#include "collector/daemon/books.h"

struct sweeper {
	uint64_t next_ns;
	bool is_eager; /* otherwise a run with few threads is left alone */
};

/* After a drain. Does nothing until a sweep is due. */
void sweeper_poll(struct sweeper *sweeper, const struct books *books, uint64_t ticks);
