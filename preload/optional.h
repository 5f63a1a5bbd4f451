/* For the hooks whose next definition a host may not have, or may load later. */
#pragma once

#include "agent/modules.h"

void operators_resolve(void);
void jemalloc_resolve(void);

/* A cache of return addresses. It may forget any, and forgets all when a module may have gone. */
struct caller_set {
	_Atomic uintptr_t keys[1024];
};

static inline uintptr_t caller_set_key(const void *caller)
{
	return (uintptr_t)caller ^ (uintptr_t)atomic_load(&modules_loader_frees)
					   << MACHINE_ADDRESS_BITS;
}

static inline _Atomic uintptr_t *caller_set_slot(struct caller_set *set, const void *caller)
{
	return &set->keys[rule_hash((uintptr_t)caller) % LENGTH(set->keys)];
}

static inline bool caller_set_has(struct caller_set *set, const void *caller)
{
	return atomic_load(caller_set_slot(set, caller)) == caller_set_key(caller);
}

static inline void caller_set_add(struct caller_set *set, const void *caller)
{
	atomic_store(caller_set_slot(set, caller), caller_set_key(caller));
}
