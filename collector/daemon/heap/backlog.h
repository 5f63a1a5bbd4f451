/*
 * Backlog: allocations and frees that have been put in order, and are then applied for each image
 * on a core of its own. The books come out exactly as if they had been applied one by one.
 *
 * Images have only the tree's height in common. So first each looks its blocks up, which tells how
 * far it rises in each run of its events. One thread goes over the runs, and finds the tree's peak.
 * Knowing that, each image can keep its rows alone.
 */
#pragma once

#include "collector/daemon/source.h"

struct backlog_event {
	uint64_t address;
	uint64_t size; /* this and the account of a freed block are looked up later */
	uint32_t account;
	uint8_t kind;	   /* WIRE_ALLOC, WIRE_FREE or WIRE_RELEASE */
	bool has_replaced; /* a block whose free went unseen */
	struct source *source;
};

struct backlog {
	struct backlog_event *next, *end;
	struct heap_image *image; /* of the open run */

	struct backlog_event *events, *run_start;
	struct backlog_run *runs; /* from index 1 */
	uint32_t capacity, run_count;
	GArray *lanes;
	struct heap *heap;
	struct crew *crew;
};

struct backlog *backlog_new(struct heap *heap, unsigned core_count);
void backlog_free(struct backlog *backlog);

/* Between these two, the heap's events are put off. Only if `is_shared` do other cores help. */
void backlog_open(struct backlog *backlog, bool is_shared);
void backlog_close(struct backlog *backlog);

/* Applies what it holds. That must come before any other use of the heap's blocks or heights. */
void backlog_settle(struct backlog *backlog);

/* Whether a message of this type does without both, or settles by itself when it needs to. */
bool backlog_may_pass(enum wire_message_type type);

/* The events that follow are those of `image`. */
void backlog_turn_to(struct backlog *backlog, struct heap_image *image);

static ALWAYS_INLINE void backlog_add(struct backlog *backlog, struct source *source,
				      enum wire_kind kind, uint64_t address, struct block block)
{
	struct backlog_event *event = backlog->next++;

	*event = (struct backlog_event){ address, block.size, block.account, kind, false, source };
	if (unlikely(event + 1 == backlog->end))
		backlog_settle(backlog);
}
