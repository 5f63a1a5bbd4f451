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
 * A fingerprint is two polynomials of the words, in a random odd number. Two different stacks agree
 * in it with a chance of about 2^-60.
 */
#pragma once

#include "agent/stack.h"

#define MEMO_MAX_WORDS 512
/* The words are read this many at a time. */
#define MEMO_GROUP 4

#define MEMO_FACTOR UINT64_C(0xd1342543de82ef95)

struct memo_shape {
	uintptr_t position; /* of the caller */
	uint64_t seed;
	int8_t fp_mask; /* all ones if the frame pointer is part of the fingerprint */
	uint16_t frame_count, word_count;
	/* In words above the innermost: the return addresses from that out, then any other words.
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
#define MEMO_LINE_SIZE 64
/* A key's upper bits are the well mixed ones. */
#define MEMO_KEY_SHIFT 40

struct memo {
	const struct memo_shape *expected;
	struct memo_entry *previous; /* the latest stack's; NULL until there is one */
	struct memo_entry *entries;
	uint64_t *nodes;
	uint64_t mask; /* of an entry's offset in bytes */
	uint64_t hits;

	uint32_t entry_count, stack_count;
	uint32_t nodes_used, nodes_capacity;
	uint32_t walks_to_skip; /* before it is worth turning on */
};

/* Forgets all, for a new thread or after a module has gone. Ids then start again at 1. */
void memo_reset(struct memo *memo);

/* After a walk that left its words in `stack`. Returns that stack's id if it has a new one, or 0.
 */
uint32_t memo_learn(struct memo *memo, const struct stack *stack, struct caller caller);

static inline size_t memo_entries_size(const struct memo *memo)
{
	return memo->entries ? memo->mask + sizeof(struct memo_entry) : 0;
}

/* How much of the host's memory it has touched. */
size_t memo_size(const struct memo *memo);

/* The entry with this key, or the free one where it belongs. */
static ALWAYS_INLINE struct memo_entry *memo_entry(const struct memo *memo, uint64_t key)
{
	for (uint64_t offset = key >> MEMO_KEY_SHIFT;; offset += sizeof(struct memo_entry)) {
		struct memo_entry *entry = (void *)((char *)memo->entries + (offset & memo->mask));

		if (likely(entry->key == key) || !entry->link)
			return entry;
	}
}

static ALWAYS_INLINE void *memo_node(const struct memo *memo, uint32_t link)
{
	return memo->nodes + (link >> MEMO_DISTANCE_BITS);
}

static ALWAYS_INLINE uint64_t memo_fingerprint(const struct memo_shape *shape, struct caller caller)
{
	uint64_t even = shape->seed,
		 odd = arch_caller_fp(caller) & (uintptr_t)(intptr_t)shape->fp_mask;
	const uint16_t *offsets = shape->offsets, *end = offsets + shape->word_count;
	const uintptr_t *words = arch_caller_slot(caller);

	do {
		odd = (odd * MEMO_FACTOR + words[offsets[1]]) * MEMO_FACTOR + words[offsets[3]];
		even = ((even + words[offsets[0]]) * MEMO_FACTOR + words[offsets[2]]) * MEMO_FACTOR;
	} while ((offsets += MEMO_GROUP) < end);
	odd *= MEMO_FACTOR;
	return even ^ (odd << 16 | odd >> 48);
}

/* The id of the caller's stack if it has this shape and is known, or 0. */
static ALWAYS_INLINE uint32_t memo_try(struct memo *memo, const struct memo_shape *shape,
				       struct caller caller, uint32_t link_to_note)
{
	uint64_t fingerprint = memo_fingerprint(shape, caller);
	struct memo_entry *entry = memo_entry(memo, fingerprint);

	if (unlikely(entry->key != fingerprint))
		return 0;
	if (link_to_note)
		memo->previous->link = link_to_note;
	memo->previous->next_line =
		(uint16_t)((fingerprint >> MEMO_KEY_SHIFT & memo->mask) / MEMO_LINE_SIZE);
	memo->previous = entry;
	memo->expected = memo_node(memo, entry->link);
	__builtin_prefetch(memo->expected);
	__builtin_prefetch((const char *)memo->expected + MEMO_LINE_SIZE);
	__builtin_prefetch((const char *)memo->entries + (size_t)entry->next_line * MEMO_LINE_SIZE);
	memo->hits++;
	return entry->id;
}

/* The id of the caller's stack, or 0, by the first guess... */
static ALWAYS_INLINE uint32_t memo_expect(struct memo *memo, struct caller caller)
{
	const struct memo_shape *shape = memo->expected;

	return likely(shape->position == arch_caller_position(caller)) ?
		       memo_try(memo, shape, caller, 0) :
		       0;
}

/* ...and by the second. */
uint32_t memo_search(struct memo *memo, struct caller caller);

static inline uint32_t memo_find(struct memo *memo, struct caller caller)
{
	return memo_expect(memo, caller) ?: memo_search(memo, caller);
}
