/* Gives a lock its entry in the capture: by its variable, its block's stack, or its address. */
#pragma once

#include "collector/daemon/processes/image.h"

struct lock_names {
	struct ledger *ledger;
	GHashTable *causes;   /* by struct lock_place */
	GHashTable *families; /* how many offsets each variable's file, or each stack, has */
};

/* What was found for one address. It starts zeroed. */
struct lock_name {
	uint32_t cause;
	uint32_t is_rwlock;
	const struct module *module;
	uint64_t block_start;
	struct block block;
};

void lock_names_init(struct lock_names *names, struct ledger *ledger);
void lock_names_deinit(struct lock_names *names);

/* Searches only if `name` no longer holds. Returns false for a module that the image lacks. */
bool lock_names_update(struct lock_names *names, const struct image *image,
		       const struct wire_lock_wait *wire, struct lock_name *name);
