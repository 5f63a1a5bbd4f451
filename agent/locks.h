/*
 * What the lock hooks tell the agent, and what it knows of glibc's locks. A wait is published
 * before the thread blocks, and a release before the real call, so before the waits that it ends.
 */
#pragma once

#include <pthread.h>

#include "agent/state.h"
#include "arch.h"

/* In a mutex's `__kind`. Old programs have these built in, so they cannot change. */
enum {
	MUTEX_TYPE_MASK = 3,
	MUTEX_ROBUST = 16,
	MUTEX_INHERITS_PRIORITY = 32,
	MUTEX_SHARED = 128,
};

/* Whether locks are wanted, and known to be glibc's own. */
bool locks_can_be_watched(void);

/* Not 0 while this process may have a waiter for the lock, or for one that shares its slot. */
static ALWAYS_INLINE _Atomic uint32_t *lock_slot(const void *lock)
{
	return &image.lock_slots[(uintptr_t)lock * 0x9e3779b97f4a7c15 >> (64 - LOCK_SLOT_BITS)];
}

/* Relaxed: a waiter that comes too late to be seen hardly waits. */
static ALWAYS_INLINE bool mutex_may_be_awaited(const pthread_mutex_t *mutex)
{
	return atomic_load_explicit(lock_slot(mutex), memory_order_relaxed) |
	       (mutex->__data.__kind & MUTEX_SHARED);
}

static ALWAYS_INLINE bool rwlock_may_be_awaited(const pthread_rwlock_t *rwlock)
{
	return atomic_load_explicit(lock_slot(rwlock), memory_order_relaxed) |
	       (uint32_t)rwlock->__data.__shared;
}

/* Before the real call, if the above says so. */
COLD void mutex_releasing(const pthread_mutex_t *mutex, struct caller caller);
COLD void rwlock_releasing(const pthread_rwlock_t *rwlock, struct caller caller);

/* It lies on the stack of the hook that blocks. */
struct lock_wait {
	struct _pthread_cleanup_buffer cleanup;
	struct wire_lock_done done;
	uint32_t image; /* 0 if the wait is not recorded, or is over */
};

void mutex_wait_begin(struct lock_wait *wait, const pthread_mutex_t *mutex, struct caller caller);
void rwlock_wait_begin(struct lock_wait *wait, const pthread_rwlock_t *rwlock,
		       struct caller caller);
void lock_wait_end(struct lock_wait *wait, enum wire_lock_outcome outcome);
