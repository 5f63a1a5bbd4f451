/*
 * What the allocation hooks tell the agent. A release comes before the real call and an allocation
 * after it, so each event is published before any event that depends on it can happen.
 */
#pragma once

#include "agent/writer.h"

/* The allocator's malloc_usable_size(), or NULL. */
extern __attribute__((visibility("hidden"))) size_t (*heap_block_size)(void *block);

/* Returns `block`, which may be NULL. */
void *heap_allocated(void *block, size_t size, struct caller caller);
void heap_freeing(void *block);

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

/* `is_from_allocator` is false for a block that heap_block_size() may not know. */
void heap_releasing(void *block, bool is_from_allocator);
COLD void heap_release_failed(void *block);

/* Sends the caller's stack, for the message that follows it. */
bool heap_send_stack(struct writer *writer, struct caller caller);
