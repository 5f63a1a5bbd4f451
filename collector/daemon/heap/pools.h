/*
 * The program's own allocators. Each name has a heap of its own, beside that of malloc, so nothing
 * counts twice however pools lie in blocks, in mappings or in each other.
 */
#pragma once

#include "collector/daemon/history/needs.h"
#include "collector/daemon/source.h"

/* `pools` may be NULL. It must outlast the heap's last slice. */
void pools_free(struct pools *pools);

/* Each takes the message's text as `name`, and returns false if no agent would send it. */
bool pools_on_alloc(struct source *source, struct processes *processes,
		    const struct wire_pool_alloc *wire, const char *name);
bool pools_on_free(struct source *source, struct processes *processes,
		   const struct wire_pool_free *wire, const char *name);
bool pools_on_discard(struct source *source, const struct wire_pool_discard *wire,
		      const char *name);

/* After heap_image_end(). */
void pools_end_image(struct image *image);

/* Drops what it has of these images, threads and accounts. `pools` may be NULL. */
void pools_forget(struct pools *pools, const struct needs *gone);
