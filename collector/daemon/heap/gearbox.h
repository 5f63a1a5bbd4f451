/*
 * Gearbox: chooses how each drain applies its allocations and frees. All ways give the same books.
 *
 * One by one is quickest while the tables are in the cache. A backlog adds a few nanoseconds to
 * each event, but fetches ahead what they need, and can be shared among cores.
 */
#pragma once

#include "collector/daemon/heap/backlog.h"

/* Starts from zeroes, but for the first two. */
struct gearbox {
	struct heap *heap;
	unsigned core_count;
	struct backlog *backlog; /* NULL until it is first needed */
	unsigned slow_drains;	 /* how many more are taken to be bound by memory */
	uint64_t timed_size, start_ns;
};

void gearbox_deinit(struct gearbox *gearbox);

/* The rings hold `size` bytes, of which `beside_size` are not the busiest image's. */
void gearbox_engage(struct gearbox *gearbox, uint64_t size, uint64_t beside_size);
/* After this, all events are in the books. */
void gearbox_release(struct gearbox *gearbox);
