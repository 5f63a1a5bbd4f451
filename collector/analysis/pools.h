/* The program's own pools, each of which is a heap by itself. */
#pragma once

#include "collector/analysis/profile.h"

/* The capture with the pool of that name as its heap: see pool_view_new(). */
struct capture *pools_view_named(const struct capture *capture, const char *name, GError **error);

struct pool_costs {
	uint32_t pool;
	struct costs total; /* `peak-bytes` is at the pool's own peak */
	GHashTable *sites;
};

/* Of struct pool_costs: those with anything in the selection, the highest peak first. */
GArray *pools_rank(const struct profile *profile);

/*
 * A profile of one pool with only `total`, `sites`, `peak` and `levels`. It borrows the selected
 * stacks of `whole` and their blame, so that it costs no more than the pool's own rows.
 */
struct profile *pool_heap_new(const struct profile *whole, uint32_t pool);
void pool_heap_free(struct profile *part);

typedef struct profile pool_heap;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pool_heap, pool_heap_free)
