/* Ring: the reading end of one slot of a tree's memory. It trusts nothing that it finds there. */
#pragma once

#include "collector/daemon/shared.h"
#include "collector/daemon/source.h"

/* What the rings of one tree have in common. */
struct ring_setting {
	const struct shared *shared;
	struct ledger *ledger;
	struct processes *processes;
	uint64_t lost_events; /* of damaged rings, and of those that have been released */
};

struct ring {
	struct ring_setting *setting;
	uint32_t index;
	struct source source;	      /* without an image while the slot is free */
	struct ring_control *control; /* NULL until the slot is first used */
	uint32_t mapped_size;
	uint32_t head, tail;		     /* as last read, and as last published */
	uint32_t unread_size;		     /* at the latest ring_load() */
	uint32_t touched_size, scratch_size; /* the most that each has been */
	bool is_damaged;
	bool is_held; /* its writer waits for a scan */
};

struct ring *ring_new(struct ring_setting *setting, uint32_t index);
void ring_free(struct ring *ring);

/* Takes in hand what the ring holds. Returns false if it cannot be mapped. */
bool ring_load(struct ring *ring);
/* Applies some of that, but nothing later than `limit_ticks`. Returns whether it has more. */
bool ring_apply(struct ring *ring, uint64_t limit_ticks);
/* Gives the writer the room of all that has been applied. */
void ring_publish_tail(struct ring *ring);

/* The writer sleeps on `word`, which the caller has changed. */
void ring_wake_writer(struct ring *ring, _Atomic uint32_t *word);

/* A counter of lost events, in a ring or in the header. */
uint64_t ring_read_losses(const struct ring_setting *setting, _Atomic uint64_t *counter);
