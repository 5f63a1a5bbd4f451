/* The collector's end of the memory that it shares with one tree. */
#pragma once

#include <glib.h>

#include "protocol/handshake.h"

struct shared {
	int fd;
	struct tree_header *header;
	struct tree_layout layout;
	/* With these the kernel tells the tree if the collector's thread dies. */
	struct robust_list_head robust_head, *former_robust_head;
	struct robust_list robust_entry;
};

/* The calling thread becomes the tree's collector, until it calls shared_resign(). */
bool shared_create(struct shared *shared, const struct tree_address *address, GError **error);
void shared_resign(struct shared *shared);
void shared_destroy(struct shared *shared);

/* The first `size` bytes of a ring's slot, or NULL. */
void *shared_map_ring(const struct shared *shared, uint32_t index, size_t size);

static inline void shared_beat(const struct shared *shared)
{
	atomic_store_explicit(&shared->header->heartbeat_ms, tree_heartbeat_now(),
			      memory_order_relaxed);
}
