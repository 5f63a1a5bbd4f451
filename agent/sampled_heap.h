/*
 * --heap=sampled in the host. Each thread counts bytes down to its next sample, and a table of the
 * sampled addresses lets any other free pass after one load.
 */
#pragma once

#include "agent/writer.h"

#define SAMPLED_BUCKET_BITS 16
#define SAMPLED_WAYS 4

/* An address is its bucket and its tag. */
struct sampled_blocks {
	/* A bit for each tag in use, and one more once the bucket has overflowed. */
	_Atomic uint8_t masks[1 << SAMPLED_BUCKET_BITS];
	_Atomic uint32_t tags[1 << SAMPLED_BUCKET_BITS][SAMPLED_WAYS];
};

/* Neighbours get neighbouring buckets, which keeps the allocator's locality. */
static ALWAYS_INLINE uint16_t sampled_bucket(const void *block)
{
	uint16_t low = (uint16_t)(uintptr_t)block;

	return (uint16_t)((uint16_t)(low >> 4 | low << 12) + ((uintptr_t)block >> 16) * 0x9e37);
}

static ALWAYS_INLINE bool sampled_heap_may_hold(const void *block)
{
	/* Relaxed: the block has reached this thread through some other sync. */
	return atomic_load_explicit(&agent.sampled_blocks->masks[sampled_bucket(block)],
				    memory_order_relaxed);
}

/* Returns false without memory. */
bool sampled_heap_init(void);

COLD void *sampled_heap_consider(void *block, size_t size, struct caller caller);

/* The writer is not taken: a signal handler that comes between can only move one sample. */
static ALWAYS_INLINE bool sampled_heap_try_skip(struct writer *writer, void *block, size_t size)
{
	size_t weight = size + SAMPLE_BLOCK_CHARGE;

	if (unlikely(weight > writer->sampler.bytes_left || weight >= agent.tree.sample_bytes))
		return false;
	writer->sampler.bytes_left -= weight;
	writer->sampler.released = NULL;
	writer->last_block = (uintptr_t)block;
	writer->last_size = size;
	return true;
}

/* Returns `block`, which is not NULL. */
static ALWAYS_INLINE void *sampled_heap_allocated(void *block, size_t size, struct caller caller)
{
	if (likely(thread_writer && sampled_heap_try_skip(thread_writer, block, size)))
		return block;
	return sampled_heap_consider(block, size, caller);
}

/* As heap_send_release(). */
void sampled_heap_release(enum wire_kind kind, void *block);
