/* Source: the records of one ring, and the state that they build on. It trusts none of them. */
#pragma once

#include "collector/daemon/processes/processes.h"

struct source {
	const char *next, *end; /* the records in hand */
	uint64_t ticks;		/* their time */
	struct image *image;
	struct thread *thread; /* NULL until the ring names it */
	struct path path;
	uint64_t size_high;
	uint32_t last_account;	/* that of the latest WIRE_ALLOC */
	GArray *known_accounts; /* uint32_t: by stack id, less one */
	/* The latest WIRE_RELEASE. */
	uint64_t released_address;
	struct heap_freed released;
	GArray *unmapped; /* struct mapped_range: what the latest MESSAGE_UNMAP took */
	GString *text;	  /* the pieces of a long one from prof.h, or NULL */
	uint32_t track;	  /* the tag of the latest TIMELINE_TRACK */
	bool has_waited;  /* the next record is a zone's, and `ticks` is its time */
};

enum source_stop {
	SOURCE_EMPTY,
	SOURCE_LATER, /* `ticks` has passed the limit, or the run has been long */
	SOURCE_WRAPS,
	SOURCE_DAMAGED,
};

void source_init(struct source *source, struct image *image);
void source_deinit(struct source *source);

/* The heap's account for the ring's latest stack, which a WIRE_REMEMBER may then give an id. */
uint32_t source_stack_account(struct source *source, struct ledger *ledger);

/* After a WIRE_FREE or a WIRE_RELEASE has been booked. */
static ALWAYS_INLINE void source_note_free(struct source *source, enum wire_kind kind,
					   uint64_t address, struct heap_freed freed)
{
	/* An inner hook may report the same block again. */
	bool is_repeat = !freed.block.account && address == source->released_address;

	if (kind == WIRE_RELEASE && !is_repeat) {
		source->released = freed;
		source->released_address = address;
	} else if (unlikely(!freed.block.account && !is_repeat)) {
		source->image->heap.unseen_allocs++;
	}
}

/* Applies records until one of the above. */
enum source_stop source_apply(struct source *source, struct ledger *ledger,
			      struct processes *processes, uint64_t limit_ticks);
