/*
 * What the allocation hooks tell the agent. A release comes before the real call and an allocation
 * after it, so each event is published before any event that depends on it can happen.
 */
#pragma once

#include "agent/sampled_heap.h"

/* The allocator's malloc_usable_size(), or NULL. */
extern __attribute__((visibility("hidden"))) size_t (*heap_block_size)(void *block);

void *heap_note_usually(void *block, size_t size, struct caller caller);
void *heap_note_unusually(void *block, size_t size, struct caller caller);

/* Returns `block`, which may be NULL. The usual way saves registers that the other has no use for.
 */
static ALWAYS_INLINE void *heap_allocated(void *block, size_t size, struct caller caller)
{
	if (unlikely(agent.heap_is_unusual))
		return heap_note_unusually(block, size, caller);
	return heap_note_usually(block, size, caller);
}

/* `is_from_allocator` is false for a block that heap_block_size() may not know. */
void heap_send_release(enum wire_kind kind, void *block, bool is_from_allocator);

/* glibc maps a large block by itself, just after a header, and unmaps it when it is freed. */
static ALWAYS_INLINE bool heap_may_unmap(const void *block)
{
	return (uintptr_t)block % MACHINE_PAGE_MIN == 2 * sizeof(size_t);
}

/* Whether the collector cannot know of the block. */
static ALWAYS_INLINE bool heap_is_unrecorded(const void *block)
{
	if (likely(agent.heap_sampled))
		return !sampled_heap_may_hold(block);
	return agent.heap_muted || tree_never_ran(agent.header);
}

/* The usual case of that, without a call. Returns false, with nothing done, in any other. */
static ALWAYS_INLINE bool heap_try_release(enum wire_kind kind, void *block)
{
	struct writer *writer = thread_writer;

	if (!block)
		return true;
	if (unlikely(agent.heap_is_unusual))
		return heap_is_unrecorded(block);
	if (unlikely(heap_may_unmap(block) || !writer_try_take_for_heap(writer)))
		return false;

	/* The allocator reads its header next, and a stamp's fence would hold that up. */
	__builtin_prefetch((const size_t *)block - 1);

	bool has_room = !writer->weighs_frees && writer_try_reserve(writer, sizeof(uint64_t), 0);

	if (likely(has_room)) {
		uint64_t *room = (uint64_t *)writer->ring.cursor;

		*room = WIRE_WORD(kind, block);
		ring_commit(&writer->ring, room + 1);
	}
	writer_put(writer);
	return has_room;
}

/*
 * The rest is for hooks whose real function may call another hook, or fail. Such a block counts
 * once. They keep no state that an exception could leave behind.
 */
static ALWAYS_INLINE void heap_outer_begin(void)
{
	if (thread_writer)
		thread_writer->last_block = 0;
}

/* Whether `block` is, or lies in, an allocation seen since heap_outer_begin(). */
static ALWAYS_INLINE bool heap_inner_saw(const void *block)
{
	const struct writer *writer = thread_writer;

	return writer && writer->last_block &&
	       (uintptr_t)block - writer->last_block < (writer->last_size ?: 1);
}

static ALWAYS_INLINE void *heap_outer_end(void *block, size_t size, struct caller caller)
{
	return heap_inner_saw(block) ? block : heap_allocated(block, size, caller);
}

static ALWAYS_INLINE void heap_releasing(void *block, bool is_from_allocator)
{
	if (unlikely(!heap_try_release(WIRE_RELEASE, block)))
		heap_send_release(WIRE_RELEASE, block, is_from_allocator);
}

static inline void heap_release_failed(void *block)
{
	heap_send_release(WIRE_RELEASE_FAILED, block, false);
}

/* Sends the caller's stack, for the message that follows it. */
bool heap_send_stack(struct writer *writer, struct caller caller);
/* The same for the frames that a careful walk has just found. */
bool heap_send_frames(struct writer *writer, uint32_t count);
/* Gives the stack an id, after a record or message that has made an account for it. */
void heap_remember_stack(struct writer *writer, struct caller caller);
