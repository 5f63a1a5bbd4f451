#include "agent/sampled_heap.h"

#include "agent/heap.h"
#include "agent/memory.h"

/* From then on each free in the bucket is sent, and the collector passes over those it lacks. */
#define OVERFLOWED (1u << SAMPLED_WAYS)

bool sampled_heap_init(void)
{
	return (agent.sampled_blocks = memory_allocate(sizeof(*agent.sampled_blocks)));
}

/* 0 for an address that has none. */
static uint32_t tag_of(const void *block)
{
	uintptr_t tag = (uintptr_t)block >> SAMPLED_BUCKET_BITS;

	return tag <= UINT32_MAX ? (uint32_t)tag : 0;
}

static void remember_block(const void *block)
{
	uint16_t bucket = sampled_bucket(block);
	_Atomic uint8_t *mask = &agent.sampled_blocks->masks[bucket];

	for (unsigned way = 0; way < SAMPLED_WAYS && tag_of(block); way++) {
		if (!(atomic_fetch_or(mask, 1u << way) & 1u << way)) {
			atomic_store(&agent.sampled_blocks->tags[bucket][way], tag_of(block));
			return;
		}
	}
	atomic_fetch_or(mask, OVERFLOWED);
}

/* Returns whether it may have been sampled. */
static bool forget_block(const void *block)
{
	uint16_t bucket = sampled_bucket(block);
	_Atomic uint8_t *mask = &agent.sampled_blocks->masks[bucket];
	_Atomic uint32_t *tags = agent.sampled_blocks->tags[bucket];

	for (unsigned way = 0; way < SAMPLED_WAYS && tag_of(block); way++) {
		if (atomic_load(&tags[way]) == tag_of(block)) {
			atomic_store(&tags[way], 0);
			atomic_fetch_and(mask, (uint8_t) ~(1u << way));
			return true;
		}
	}
	return atomic_load(mask) & OVERFLOWED;
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

/*
 * Fractions have 32 bits after the point. Floating point would raise the host's exception flags,
 * and trap where it has unmasked them.
 */
#define ONE ((uint64_t)1 << 32)

/* Von Neumann's method, which needs no logarithm: a falling run of odd length accepts its first. */
static uint64_t draw_exponential(uint64_t *state)
{
	for (uint64_t whole = 0;; whole += ONE) {
		uint64_t first = next_random(state), last = first;
		bool is_odd = true;

		for (uint64_t next; (next = next_random(state)) < last; last = next)
			is_odd = !is_odd;
		if (is_odd)
			return whole + (first >> 32);
	}
}

static void draw_next_sample(struct heap_sampler *sampler)
{
	sampler->bytes_left = (size_t)((unsigned __int128)draw_exponential(&sampler->random) *
				       agent.tree.sample_bytes / ONE);
}

/* (1 - exp(-x)) / x, for an x below 1. */
static uint64_t chance_per_weight(uint64_t x)
{
	uint64_t sum = ONE;

	for (unsigned term = 14; term > 1; term--)
		sum = ONE - x * sum / ONE / term;
	return sum;
}

/* The countdown hits a block a little more often than once in its scale, so some hits go. */
static bool keeps_hit(struct heap_sampler *sampler, size_t size, uint32_t scale)
{
	uint64_t weight = size + SAMPLE_BLOCK_CHARGE, mean = agent.tree.sample_bytes;
	uint64_t excess = chance_per_weight(weight * ONE / mean) * (weight * scale) / mean;

	return next_random(&sampler->random) % excess < ONE;
}

static bool is_sampled(struct writer *writer, void *block, size_t size)
{
	struct heap_sampler *sampler = &writer->sampler;
	uint32_t scale = sample_scale(size, agent.tree.sample_bytes);

	if (!sampler->random) {
		uint64_t stream = (uint64_t)agent.tree.sample_seed << 32 | image.id;

		sampler->random = next_random(&stream) + atomic_fetch_add(&image.last_sampler, 1);
		draw_next_sample(sampler);
	}
	if (scale == 1)
		return true;
	if (sampled_heap_try_skip(writer, block, size))
		return false;
	draw_next_sample(sampler);
	return keeps_hit(sampler, size, scale);
}

void *sampled_heap_consider(void *block, size_t size, struct caller caller)
{
	struct writer *writer = agent.heap_muted ? NULL : writer_take();
	struct wire_sampled_alloc wire = { (uintptr_t)block, size };

	if (!writer)
		return block;
	if (is_sampled(writer, block, size) && !tree_is_paused(agent.header) &&
	    heap_send_stack(writer, caller) &&
	    message_send(writer, MESSAGE_SAMPLED_ALLOC, &wire, sizeof(wire)))
		remember_block(block);
	writer->sampler.released = NULL;
	writer->last_block = (uintptr_t)block;
	writer->last_size = size;
	writer_put(writer);
	return block;
}

void sampled_heap_release(enum wire_kind kind, void *block)
{
	struct wire_sampled_free wire = { (uintptr_t)block, kind == WIRE_RELEASE_FAILED };

	if (wire.has_failed ? !thread_writer || thread_writer->sampler.released != block :
			      !forget_block(block))
		return;
	if (wire.has_failed)
		remember_block(block);
	message_post(MESSAGE_SAMPLED_FREE, &wire, sizeof(wire));
	if (thread_writer)
		thread_writer->sampler.released = kind == WIRE_RELEASE ? block : NULL;
}
