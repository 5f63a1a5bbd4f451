#include "agent/memo.h"

#include <string.h>

#include "agent/memory.h"

#define WORD sizeof(uintptr_t)
/* As far as an offset goes. */
#define REACH ((uintptr_t)UINT16_MAX * WORD)
/* A thread that allocates less than this would not earn the memory back. */
#define FIRST_WALKS 128
#define FIRST_ENTRIES 512u
#define FIRST_NODES 1024u
/* At either limit, 2 MiB each, the memo starts again. */
#define MAX_ENTRIES (1u << 17)
#define MAX_NODES (1u << (32 - MEMO_DISTANCE_BITS))
_Static_assert(MAX_ENTRIES / 2 - 1 <= UINT16_MAX, "ids and lines have 16 bits");
/* Learning a stack costs about one more walk, so one that is seldom seen again is a loss. */
#define HITS_WANTED_PER_STACK 2
#define WALKS_SKIPPED_PER_STACK 16

#define HUGE_PAGE_SIZE (2u << 20)
#define SHAPE_WORDS(count) \
	((offsetof(struct memo_shape, offsets) + (count) * sizeof(uint16_t) + WORD - 1) / WORD)
/* One stack adds a shape and a branch at most. */
#define MOST_NODES_ADDED (SHAPE_WORDS(MEMO_MAX_WORDS) + 1)
#define MOST_ENTRIES_ADDED 3

/* No caller is at its position. */
static const struct memo_shape no_shape;

static uint64_t scramble(uint64_t value)
{
	for (int round = 0; round < 3; round++) {
		value = (value + 1) * 0x9e3779b97f4a7c15;
		value ^= value >> 29;
	}
	return value;
}

static uint32_t capacity_of(const struct memo *memo)
{
	return (uint32_t)(memo_entries_size(memo) / sizeof(struct memo_entry));
}

size_t memo_size(const struct memo *memo)
{
	return memo_entries_size(memo) +
	       (memo->nodes_capacity == MAX_NODES ? MAX_NODES : memo->nodes_used) * WORD;
}

void memo_reset(struct memo *memo)
{
	if (memo->entries)
		sys(munmap, memo->entries, memo_entries_size(memo));
	if (memo->nodes)
		sys(munmap, memo->nodes, memo->nodes_capacity * WORD);
	*memo = (struct memo){ &no_shape, .walks_to_skip = FIRST_WALKS };
}

static void *allocate_table(size_t size)
{
	void *table = memory_allocate(size);

	if (!table || agent.confined)
		return table;
	/* A fork child has no use for it, and sharing would cost the parent a fault for each page.
	 */
	sys(madvise, table, size, MADV_WIPEONFORK);
	/* It is read at random, so each small page of a large one would miss in the TLB. */
	if (size >= HUGE_PAGE_SIZE)
		sys(madvise, table, size, MADV_HUGEPAGE);
	return table;
}

static bool grow_entries(struct memo *memo)
{
	struct memo old = *memo;
	uint32_t capacity = old.entries ? capacity_of(&old) * 4 : FIRST_ENTRIES;
	struct memo_entry *entries =
		capacity <= MAX_ENTRIES ? allocate_table(capacity * sizeof(*entries)) : NULL;

	if (!entries)
		return false;
	memo->entries = entries;
	memo->mask = (capacity - 1) * sizeof(*entries);
	/* Reading first would map the zero page, and each page would fault twice. */
	for (uint32_t i = 0; i < capacity; i += MACHINE_PAGE_MIN / sizeof(*entries))
		*(volatile uint64_t *)&entries[i].key = 0;
	if (!old.entries)
		return true;
	for (const struct memo_entry *entry = old.entries; entry < old.entries + capacity_of(&old);
	     entry++)
		if (entry->link)
			*memo_entry(memo, entry->key) = *entry;
	if (old.previous)
		memo->previous = memo_entry(memo, old.previous->key);
	sys(munmap, old.entries, memo_entries_size(&old));
	return true;
}

static bool grow_nodes(struct memo *memo)
{
	uint32_t capacity = memo->nodes ? memo->nodes_capacity * 4 : FIRST_NODES;
	uint64_t *nodes = capacity <= MAX_NODES ? allocate_table(capacity * WORD) : NULL;

	if (!nodes)
		return false;
	if (memo->nodes) {
		memcpy(nodes, memo->nodes, memo->nodes_used * WORD);
		sys(munmap, memo->nodes, memo->nodes_capacity * WORD);
	}
	memo->nodes = nodes;
	memo->expected = &no_shape;
	memo->nodes_capacity = capacity;
	/* Index 0 means none. */
	memo->nodes_used += !memo->nodes_used;
	return true;
}

static bool make_room(struct memo *memo)
{
	uint32_t wanted = memo->entry_count + MOST_ENTRIES_ADDED;

	/* A sparse table spares the usual path a second probe; only the largest fills to half. */
	return (wanted < capacity_of(memo) / 4 || grow_entries(memo) ||
		wanted < capacity_of(memo) / 2) &&
	       (memo->nodes_used + MOST_NODES_ADDED <= memo->nodes_capacity || grow_nodes(memo));
}

static void start_again(struct memo *memo)
{
	uint32_t count = memo->stack_count;

	if (!count || memo->hits <= (uint64_t)count * HITS_WANTED_PER_STACK) {
		memo_reset(memo);
		memo->walks_to_skip = (count + FIRST_WALKS) * WALKS_SKIPPED_PER_STACK;
		return;
	}
	memset(memo->entries, 0, memo_entries_size(memo));
	memo->previous = NULL;
	memo->expected = &no_shape;
	memo->hits = memo->entry_count = memo->stack_count = 0;
	memo->nodes_used = 1;
}

/* The link that `key` leads to, which the caller makes other than 0 if it is. */
static uint32_t *claim(struct memo *memo, uint64_t key)
{
	struct memo_entry *entry = memo_entry(memo, key);

	memo->entry_count += !entry->link;
	entry->key = key;
	return &entry->link;
}

static uint64_t first_key(struct caller caller)
{
	return (caller_address(caller) * MEMO_FACTOR + arch_caller_position(caller)) * MEMO_FACTOR;
}

static uint64_t branch_key(uint32_t link, struct caller caller)
{
	return arch_caller_slot(caller)[MEMO_DISTANCE(link)] * 0x9e3779b97f4a7c15 +
	       link * MEMO_FACTOR;
}

static uint32_t *otherwise(const struct memo *memo, uint32_t branch)
{
	return memo_node(memo, branch);
}

/* Builds the shape just past the nodes in use. Returns NULL if the stack is too deep. */
static struct memo_shape *draft_shape(const struct memo *memo, const struct stack *stack,
				      struct caller caller)
{
	struct memo_shape *shape = (struct memo_shape *)(memo->nodes + memo->nodes_used);
	const struct stack_word *first = stack->words + 1, *end = stack->last_word + 1;

	if (end - first > MEMO_MAX_WORDS - MEMO_GROUP)
		return NULL;

	uint32_t frames = 0, count = end[-1].depth;
	uint64_t seed = arch_caller_position(caller) * MEMO_FACTOR + end[-1].needs_fp;

	for (const struct stack_word *word = end; word-- != first;) {
		uint16_t offset = (uint16_t)(word->slot - arch_caller_slot(caller));

		shape->offsets[word->depth ? frames++ : count++] = offset;
		seed = seed * MEMO_FACTOR + offset;
	}
	for (; count % MEMO_GROUP; count++)
		shape->offsets[count] = 0;
	shape->position = arch_caller_position(caller);
	shape->seed = scramble(seed);
	shape->fp_mask = end[-1].needs_fp ? -1 : 0;
	shape->frame_count = (uint16_t)frames;
	shape->word_count = (uint16_t)count;
	return shape;
}

/* One of the shapes under a link. They agree up to the word that its branch tests. */
static const struct memo_shape *example_under(const struct memo *memo, uint32_t link)
{
	while (MEMO_DISTANCE(link))
		link = *otherwise(memo, link);
	return memo_node(memo, link);
}

/* How many return addresses, from the innermost, lie at the same places in both. */
static uint32_t frames_in_common(const struct memo_shape *a, const struct memo_shape *b)
{
	uint32_t count = 0;

	while (count < a->frame_count && count < b->frame_count &&
	       a->offsets[count] == b->offsets[count])
		count++;
	return count;
}

/* Takes the next `words` into use, and returns the link to them. */
static uint32_t add_node(struct memo *memo, size_t words)
{
	uint32_t index = memo->nodes_used;

	memo->nodes_used += (uint32_t)words;
	return index << MEMO_DISTANCE_BITS;
}

/* Makes `link` lead to the drafted shape: through a new branch, if `distance` is one to test. */
static uint32_t add_shape(struct memo *memo, uint32_t *link, const struct memo_shape *shape,
			  uint32_t distance, struct caller caller)
{
	uint32_t shape_link = add_node(memo, SHAPE_WORDS(shape->word_count));

	if (distance && distance == MEMO_DISTANCE(distance)) {
		uint32_t branch = add_node(memo, 1) | distance;

		*otherwise(memo, branch) = *link;
		*link = branch;
		link = claim(memo, branch_key(branch, caller));
	}
	return *link = shape_link;
}

/* Makes the second guess for this stack lead to its shape, and returns the link to that. */
static uint32_t link_shape(struct memo *memo, const struct memo_shape *shape, struct caller caller)
{
	uint32_t *link = claim(memo, first_key(caller));

	/* `frame` is the innermost that no key so far has looked at. */
	for (uint32_t frame = 1; *link;) {
		const struct memo_shape *other = example_under(memo, *link);
		uint32_t common = frames_in_common(shape, other), distance = MEMO_DISTANCE(*link);
		/* Shapes that differ only in their other words are told apart frame by frame. */
		bool is_alike =
			!distance && common == shape->frame_count && common == other->frame_count;

		if (!distance && other->seed == shape->seed)
			return *link;
		/* Frames of varying size can part where no return address tells. */
		if (common <= frame)
			break;
		if (is_alike)
			return add_shape(memo, link, shape, shape->offsets[frame], caller);
		while (frame < common && shape->offsets[frame] != distance)
			frame++;
		if (frame++ == common)
			return add_shape(memo, link, shape, shape->offsets[common - 1], caller);

		uint64_t key = branch_key(*link, caller);

		link = frame == common || memo_entry(memo, key)->link ? claim(memo, key) :
									otherwise(memo, *link);
	}
	return add_shape(memo, link, shape, 0, caller);
}

uint32_t memo_learn(struct memo *memo, const struct stack *stack, struct caller caller)
{
	if (memo->walks_to_skip) {
		memo->walks_to_skip--;
		return 0;
	}
	if (!stack->words[1].slot || stack->top - caller_slot_end(caller) >= REACH)
		return 0;
	if (!make_room(memo)) {
		start_again(memo);
		return 0;
	}

	const struct memo_shape *shape = draft_shape(memo, stack, caller);

	if (!shape)
		return 0;

	uint64_t fingerprint = memo_fingerprint(shape, caller);
	uint32_t shape_link = link_shape(memo, shape, caller);
	struct memo_entry *entry = memo_entry(memo, fingerprint);
	bool is_new = !entry->id;

	if (is_new) {
		*claim(memo, fingerprint) = shape_link;
		entry->id = (uint16_t)++memo->stack_count;
	}
	if (memo->previous)
		memo->previous->link = shape_link;
	memo->previous = entry;
	memo->expected = memo_node(memo, entry->link);
	return is_new ? entry->id : 0;
}

uint32_t memo_search(struct memo *memo, struct caller caller)
{
	uint32_t link = memo->previous ? memo_entry(memo, first_key(caller))->link : 0;

	/* A guess is made only for a stack pointer that has been seen, so what it tests is there.
	 */
	while (MEMO_DISTANCE(link)) {
		__builtin_prefetch(otherwise(memo, link));
		link = memo_entry(memo, branch_key(link, caller))->link ?: *otherwise(memo, link);
	}
	if (!link)
		return 0;
	__builtin_prefetch((const char *)memo_node(memo, link) + MEMO_LINE_SIZE);
	return memo_try(memo, memo_node(memo, link), caller, link);
}
