/*
 * Memo: recognises a stack that its thread has sent before, without a walk.
 *
 * A walk is a function of the words that it reads, and where those lie is the stack's shape. Given
 * the shape, they can all be read at once and folded into a fingerprint. If an earlier walk left
 * that fingerprint, this one would find the same. So the shape is only a guess, and a wrong guess
 * costs only time.
 *
 * Programs repeat themselves, so the first guess is the shape that followed the previous stack last
 * time, which is fetched while the host works. The second goes by the stack pointer and the caller;
 * where several shapes share those, a branch looks at the return address after which they part.
 *
 * A fingerprint is a sum of the words, each times a random odd number for its position. Two
 * different stacks agree in it with a chance of about 2^-60.
 */
#pragma once

#include "agent/stack.h"

#define MEMO_MAX_WORDS 512
/* The words are read this many at a time. */
#define MEMO_GROUP 4

struct memo_shape {
	uint64_t seed;
	int8_t fp_mask; /* all ones if the frame pointer is part of the fingerprint */
	uint16_t frame_count, word_count;
	/* In words from `base`: the return addresses from the innermost out, then any other words.
	 */
	uint16_t offsets[];
};

/*
 * A link leads to a shape or to a branch, by its index among the nodes. A branch's also says which
 * word it tests, by its distance from the stack pointer, so that following it needs no other load.
 * Its node is only the link for a return address that has no entry.
 */
#define MEMO_DISTANCE_BITS 14
#define MEMO_DISTANCE(link) ((link) & ((1u << MEMO_DISTANCE_BITS) - 1))

/* From a guess to a link, or from a fingerprint to a stack. */
struct memo_entry {
	uint64_t key;
	uint32_t link; /* 0 while the entry is free. For a stack, the shape that came next. */
	uint16_t id;
	uint16_t next_line; /* the cache line of the entry that came next */
};
#define MEMO_ENTRIES_PER_LINE 4

struct memo {
	const uintptr_t *base;
	struct memo_entry *entries;
	uint64_t *nodes;
	uint32_t shift, mask;
	struct memo_entry *previous; /* the latest stack's; NULL until there is one */
	uint64_t hits;

	uint32_t entry_count, stack_count;
	uint32_t nodes_used, nodes_capacity;
	uint32_t walks_to_skip; /* before it is worth turning on */
};

extern __attribute__((visibility("hidden"))) uint64_t memo_factors[MEMO_MAX_WORDS];

/* Forgets all, for a new thread or after a module has gone. Ids then start again at 1. */
void memo_reset(struct memo *memo);

/* After a walk that left its words in `stack`. Returns that stack's id if it has a new one, or 0.
 */
uint32_t memo_learn(struct memo *memo, const struct stack *stack, struct caller caller);

/* How much of the host's memory it has touched. */
size_t memo_size(const struct memo *memo);

/* The entry with this key, or the free one where it belongs. */
static ALWAYS_INLINE struct memo_entry *memo_entry(const struct memo *memo, uint64_t key)
{
	struct memo_entry *entry = &memo->entries[key >> memo->shift];

	while (unlikely(entry->key != key) && entry->link)
		entry = &memo->entries[(size_t)(entry + 1 - memo->entries) & memo->mask];
	return entry;
}

static ALWAYS_INLINE void *memo_node(const struct memo *memo, uint32_t link)
{
	return memo->nodes + (link >> MEMO_DISTANCE_BITS);
}

static ALWAYS_INLINE uint64_t memo_fingerprint(const struct memo *memo,
					       const struct memo_shape *shape, struct caller caller)
{
	/* The last two factors are never a word's. */
	uint64_t sum = shape->seed +
		       arch_caller_position(caller) * memo_factors[MEMO_MAX_WORDS - 1] +
		       (arch_caller_fp(caller) & (uintptr_t)(intptr_t)shape->fp_mask) *
			       memo_factors[MEMO_MAX_WORDS - 2];
	const uint16_t *offsets = shape->offsets, *end = offsets + shape->word_count;
	const uint64_t *factors = memo_factors;
	const uintptr_t *base = memo->base;

	do {
		sum += base[offsets[0]] * factors[0] + base[offsets[1]] * factors[1] +
		       base[offsets[2]] * factors[2] + base[offsets[3]] * factors[3];
		factors += MEMO_GROUP;
	} while ((offsets += MEMO_GROUP) < end);
	return sum;
}

/* Returns the stack's id. */
static ALWAYS_INLINE uint32_t memo_follow(struct memo *memo, struct memo_entry *entry)
{
	const char *next_shape = memo_node(memo, entry->link);

	__builtin_prefetch(next_shape);
	__builtin_prefetch(next_shape + 64);
	__builtin_prefetch(&memo->entries[entry->next_line * MEMO_ENTRIES_PER_LINE]);
	memo->previous->next_line =
		(uint16_t)((size_t)(entry - memo->entries) / MEMO_ENTRIES_PER_LINE);
	memo->previous = entry;
	memo->hits++;
	return entry->id;
}

/* The id of the caller's stack, or 0, by the first guess... */
static ALWAYS_INLINE uint32_t memo_expect(struct memo *memo, struct caller caller)
{
	if (unlikely(!memo->previous))
		return 0;

	const struct memo_shape *shape = memo_node(memo, memo->previous->link);

	if (unlikely((uintptr_t)(memo->base + shape->offsets[0] + 1) != caller_slot_end(caller)))
		return 0;

	struct memo_entry *entry = memo_entry(memo, memo_fingerprint(memo, shape, caller));

	return likely(entry->id) ? memo_follow(memo, entry) : 0;
}

/* ...and by the second. */
uint32_t memo_search(struct memo *memo, struct caller caller);
