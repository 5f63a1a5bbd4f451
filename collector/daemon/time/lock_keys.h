/* Tells which lock an address means. Processes may each have a shared lock at another address. */
#pragma once

#include "collector/daemon/processes/process_table.h"

struct lock_key {
	uint64_t space; /* an image, or a file that is mapped shared */
	uint64_t address;
};

struct lock_keys {
	const struct processes *processes;
	GHashTable *maps; /* by image, for those that use shared locks */
};

void lock_keys_init(struct lock_keys *keys, const struct processes *processes);
void lock_keys_deinit(struct lock_keys *keys);

struct lock_key lock_keys_find(struct lock_keys *keys, const struct image *image,
			       const struct wire_lock *lock, uint64_t time_ns);
/* For an image, or NULL, that holds a shared lock: it may be gone before its release is read. */
void lock_keys_expect(struct lock_keys *keys, const struct image *image, uint64_t time_ns);
/* For an image that has ended. */
void lock_keys_forget(struct lock_keys *keys, const struct image *image);
