#include "agent/memo.h"

#include <string.h>

#define WORD sizeof(uintptr_t)
/* As far as an offset goes. */
#define REACH ((uintptr_t)UINT16_MAX * WORD)
/* A thread that allocates less than this would not earn the memory back. */
#define FIRST_WALKS 128
#define FIRST_ENTRIES 512u
#define FIRST_NODES 2048u
/* At either limit, 2 MiB each, the memo starts again. */
#define MAX_ENTRIES (1u << 17)
#define MAX_NODES (1u << 18)
_Static_assert(MAX_ENTRIES / 2 - 1 <= UINT16_MAX, "ids and lines have 16 bits");
/* Learning a stack costs about one more walk, so one that is seldom seen again is a loss. */
#define HITS_WANTED_PER_STACK 2
#define WALKS_SKIPPED_PER_STACK 16

/* In words, the most that one stack adds: a shape and a branch. */
#define NODE_WORDS(offsets) ((sizeof(struct memo_node) + (offsets) * sizeof(uint16_t)) / WORD)
#define MOST_NODES_ADDED (NODE_WORDS(MEMO_MAX_WORDS) + NODE_WORDS(0))
#define MOST_ENTRIES_ADDED 3

uint64_t memo_factors[MEMO_MAX_WORDS];

static uint64_t scramble(uint64_t value)
{
	for (int round = 0; round < 3; round++) {
		value = (value + 1) * 0x9e3779b97f4a7c15;
		value ^= value >> 29;
	}
	return value;
}

/* Threads that race here store the same values. */
static void make_factors(void)
{
	static _Atomic bool is_done;

	for (size_t i = 0; i < MEMO_MAX_WORDS && !atomic_load(&is_done); i++)
		memo_factors[i] = scramble(i) | 1;
	atomic_store(&is_done, true);
}

static size_t entries_size(const struct memo *memo)
{
	return memo->entries ? ((size_t)memo->mask + 1) * sizeof(struct memo_entry) : 0;
}

size_t memo_size(const struct memo *memo)
{
	return entries_size(memo) + memo->nodes_used * WORD;
}

void memo_reset(struct memo *memo)
{
	if (memo->entries)
		sys(munmap, memo->entries, entries_size(memo));
	if (memo->nodes)
		sys(munmap, memo->nodes, memo->nodes_capacity * WORD);
	*memo = (struct memo){ .walks_to_skip = FIRST_WALKS };
}

static bool grow_entries(struct memo *memo)
{
	struct memo old = *memo;
	uint32_t capacity = old.entries ? (old.mask + 1) * 4 : FIRST_ENTRIES;
	struct memo_entry *entries =
		capacity <= MAX_ENTRIES ? sys_allocate(capacity * sizeof(*entries)) : NULL;

	if (!entries)
		return false;
	memo->entries = entries;
	memo->mask = capacity - 1;
	memo->shift = (uint32_t)__builtin_clzll(memo->mask);
	/* It is read at random, so each small page would cost a miss in the TLB. */
	if (capacity == MAX_ENTRIES && !agent.confined)
		sys(madvise, entries, entries_size(memo), MADV_HUGEPAGE);
	/* Reading first would map the zero page, and each page would fault twice. */
	for (uint32_t i = 0; i < capacity; i += MACHINE_PAGE_SIZE / sizeof(*entries))
		*(volatile uint64_t *)&entries[i].key = 0;
	if (!old.entries)
		return true;
	for (const struct memo_entry *entry = old.entries; entry <= old.entries + old.mask; entry++)
		if (entry->node)
			*memo_entry(memo, entry->key) = *entry;
	if (old.previous)
		memo->previous = memo_entry(memo, old.previous->key);
	sys(munmap, old.entries, entries_size(&old));
	return true;
}

static bool grow_nodes(struct memo *memo)
{
	uint32_t capacity = memo->nodes ? memo->nodes_capacity * 2 : FIRST_NODES;
	uint64_t *nodes = capacity > MAX_NODES ? NULL :
			  !memo->nodes	       ? sys_allocate(capacity * WORD) :
					 sys_address(sys(mremap, memo->nodes, capacity / 2 * WORD,
							 capacity * WORD, MREMAP_MAYMOVE));

	if (!nodes)
		return false;
	memo->nodes = nodes;
	memo->nodes_capacity = capacity;
	/* Index 0 means none. */
	memo->nodes_used += !memo->nodes_used;
	return true;
}

static bool make_room(struct memo *memo)
{
	uint32_t wanted = memo->entry_count + MOST_ENTRIES_ADDED;

	/* A sparse table spares the usual path a second probe; only the largest fills to half. */
	return (wanted <= memo->mask / 4 || grow_entries(memo) || wanted <= memo->mask / 2) &&
	       (memo->nodes_used + MOST_NODES_ADDED <= memo->nodes_capacity || grow_nodes(memo));
}

static void start_again(struct memo *memo)
{
	uint32_t count = memo->stack_count;
	bool has_paid = memo->hits > (uint64_t)count * HITS_WANTED_PER_STACK;

	memo_reset(memo);
	if (!has_paid)
		memo->walks_to_skip = (count + FIRST_WALKS) * WALKS_SKIPPED_PER_STACK;
}

/* The node that `key` leads to, which the caller makes other than 0 if it is. */
static uint32_t *claim(struct memo *memo, uint64_t key)
{
	struct memo_entry *entry = memo_entry(memo, key);

	memo->entry_count += !entry->node;
	entry->key = key;
	return &entry->node;
}

/* Builds the shape just past the nodes in use. Returns NULL if the stack is too deep. */
static struct memo_node *draft_shape(const struct memo *memo, const struct stack *stack)
{
	struct memo_node *shape = memo_node(memo, memo->nodes_used);
	const struct stack_word *first = stack->words + 1, *end = first;

	for (; end->slot; end++)
		if (end - first == MEMO_MAX_WORDS - MEMO_GROUP)
			return NULL;

	uint32_t frames = 0, count = end[-1].depth;
	uint64_t seed = end[-1].needs_fp;

	for (const struct stack_word *word = end; word-- != first;) {
		uint16_t offset = (uint16_t)(word->slot - memo->base);

		shape->offsets[word->depth ? frames++ : count++] = offset;
		seed += offset * memo_factors[word - first];
	}
	for (; count % MEMO_GROUP; count++)
		shape->offsets[count] = shape->offsets[0];
	shape->seed = scramble(seed);
	shape->fp_mask = -(int32_t)end[-1].needs_fp;
	shape->frame_count = (uint16_t)frames;
	shape->word_count = (uint16_t)count;
	return shape;
}

/* How many return addresses, from the innermost, lie where those of the shapes under `node` do. */
static uint32_t frames_in_common(const struct memo *memo, const struct memo_node *shape,
				 const struct memo_node *node)
{
	uint32_t count = 0;

	while (!node->word_count)
		node = memo_node(memo, node->otherwise);
	while (count < shape->frame_count && count < node->frame_count &&
	       shape->offsets[count] == node->offsets[count])
		count++;
	return count;
}

static uint32_t keep(struct memo *memo, const struct memo_node *node)
{
	uint32_t index = memo->nodes_used;

	memo->nodes_used += (uint32_t)NODE_WORDS(node->word_count);
	return index;
}

/* Puts a branch on this frame's return address between `link` and the node that it led to. */
static uint32_t add_branch(struct memo *memo, uint32_t *link, const struct memo_node *shape,
			   uint32_t frame)
{
	uint32_t shape_index = keep(memo, shape);
	struct memo_node *branch = memo_node(memo, memo->nodes_used);

	*branch = (struct memo_node){ .seed = scramble(shape_index),
				      .otherwise = *link,
				      .tested_offset = shape->offsets[frame] };
	*link = keep(memo, branch);
	return *claim(memo, memo_branch_key(memo, branch)) = shape_index;
}

/* Makes the guess for this stack lead to its shape, and returns that. */
static uint32_t link_shape(struct memo *memo, const struct memo_node *shape, struct caller caller)
{
	uint32_t *link = claim(memo, memo_first_key(caller));

	/* `frame` is the innermost that no key so far has looked at. */
	for (uint32_t frame = 1; *link;) {
		struct memo_node *node = memo_node(memo, *link);

		if (node->word_count && node->seed == shape->seed)
			return *link;

		uint32_t common = frames_in_common(memo, shape, node), tested = frame;

		/* Frames of varying size can part where no return address tells. */
		if (common <= frame)
			break;
		while (!node->word_count && tested < common &&
		       shape->offsets[tested] != node->tested_offset)
			tested++;
		/* Shapes that differ only in their other words are told apart frame by frame. */
		if (node->word_count || tested == common)
			return add_branch(memo, link, shape,
					  node->word_count && common == shape->frame_count &&
							  common == node->frame_count ?
						  frame :
						  common - 1);

		uint64_t key = memo_branch_key(memo, node);

		link = tested + 1 == common || memo_entry(memo, key)->node ? claim(memo, key) :
									     &node->otherwise;
		frame = tested + 1;
	}
	return *link = keep(memo, shape);
}

uint32_t memo_learn(struct memo *memo, const struct stack *stack, struct caller caller)
{
	if (memo->walks_to_skip) {
		memo->walks_to_skip--;
		return 0;
	}
	if (!stack->words[1].slot || stack->top - caller.sp >= REACH)
		return 0;
	if (!make_room(memo)) {
		start_again(memo);
		return 0;
	}
	make_factors();
	memo->base = (const uintptr_t *)(stack->top - REACH);

	const struct memo_node *shape = draft_shape(memo, stack);

	if (!shape)
		return 0;

	uint64_t fingerprint = memo_fingerprint(memo, shape, caller);
	uint32_t shape_index = link_shape(memo, shape, caller);
	struct memo_entry *entry = memo_entry(memo, fingerprint);
	bool is_new = !entry->id;

	if (is_new) {
		*claim(memo, fingerprint) = shape_index;
		entry->id = (uint16_t)++memo->stack_count;
	}
	if (memo->previous)
		memo->previous->node = shape_index;
	memo->previous = entry;
	return is_new ? entry->id : 0;
}

uint32_t memo_search(struct memo *memo, struct caller caller)
{
	uint32_t index = memo->previous ? memo_entry(memo, memo_first_key(caller))->node : 0;

	if (!index)
		return 0;
	for (const struct memo_node *node; !(node = memo_node(memo, index))->word_count;)
		index = memo_entry(memo, memo_branch_key(memo, node))->node ?: node->otherwise;

	struct memo_entry *entry =
		memo_entry(memo, memo_fingerprint(memo, memo_node(memo, index), caller));

	if (!entry->id)
		return 0;
	memo->previous->node = index;
	return memo_follow(memo, entry);
}
