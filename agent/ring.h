/* Ring: carries records from one thread to the collector. This is the writing end. */
#pragma once

#include "agent/state.h"
#include "arch.h"

#define RING_PREFETCH_DISTANCE 1024

struct ring {
	char *cursor; /* where the next record goes */
	char *limit;  /* records may reach this far without a look at the reader */
	struct ring_control *control;
	uint32_t size, max_size;
	uint32_t image;
	bool has_waited; /* since it last grew */
	bool is_moving;	 /* `control` may be out of date */
};

/* Claims and maps a free slot for the current image. */
bool ring_open(struct ring *ring);

/* Wakes the collector, and waits until it changes `*word`. That time is then not the host's. */
bool ring_await(struct ring *ring, _Atomic uint32_t *word, uint32_t value);

/* In a fork child: whatever is still written to the parent's ring goes nowhere. */
void ring_disown(struct ring *ring);

/* Waits while the ring is full. Returns false if the collector reads no more. */
COLD bool ring_make_room(struct ring *ring, size_t size);

/* Returns room that is yours until ring_commit(), or NULL. `size` is in whole words. */
static ALWAYS_INLINE void *ring_reserve(struct ring *ring, size_t size)
{
	if (unlikely(ring->cursor + size > ring->limit) && !ring_make_room(ring, size))
		return NULL;
	return ring->cursor;
}

static ALWAYS_INLINE void ring_commit(struct ring *ring, void *end)
{
	char *cursor = end;

	ring->cursor = cursor;
	/* The collector's core read these lines last, and giving them up takes long. */
	arch_prefetch_for_write(cursor + RING_PREFETCH_DISTANCE);
	/*
	 * Publishes the record's bytes; pairs with the collector's acquire load of head. A child
	 * made in mid-record by a direct system call has had no ring_disown().
	 */
	if (likely(ring->image == image.id))
		atomic_store_explicit(&ring->control->head,
				      (uint32_t)(cursor - (char *)ring->control),
				      memory_order_release);
}
