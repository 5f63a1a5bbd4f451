/*
 * From a ring's stacks to the capture's nodes and accounts.
 *
 * An allocation needs only its account, so that is looked up by a 96-bit fingerprint of the stack:
 * one memory access, however many frames are new. Two of 100 million stacks share a fingerprint
 * with a chance under 1 in 10^12. The call tree is walked only for a stack not seen before.
 */
#pragma once

#include "collector/daemon/heap/heap.h"
#include "protocol/records.h"

struct generated;

/* A slot of either open-addressed table below. */
struct stack_slot {
	uint64_t key;
	uint32_t check;
	uint32_t value; /* 0 while the slot is free */
};

struct stack_table {
	struct stack_slot *slots;
	uint64_t mask, used;
};

/*
 * The whole run's call tree. A new stack mostly adds a chain of nodes, each right after its parent.
 * Those are found by their place, which takes 4 bytes and no jump through memory.
 */
struct call_tree {
	GArray *chained_frames;	  /* uint32_t, by node: its frame if it is such a one, or else 0 */
	struct stack_table nodes; /* the others */
	struct capture_writer *writer;
};

/* What one image's frame ids and stacks stand for. */
struct image_stacks {
	struct stack_table accounts;
	GHashTable *frames;		   /* by frame id, its index in the capture */
	const struct image_stacks *parent; /* has the ids from before a fork */
};

struct path_step {
	uint64_t hash, hash_sum; /* of the stack up to here */
	uint32_t frame_id;
	uint32_t node;
};

/* A ring's latest stack. Step 0 is the empty one. */
struct path {
	struct path_step *steps;
	uint32_t depth, capacity;
	uint32_t known_depth; /* up to which the steps have their nodes */
};

void call_tree_init(struct call_tree *tree, struct capture_writer *writer);
void call_tree_deinit(struct call_tree *tree);
/* The node for `frame`, called from the node `parent`. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t frame);

/* `parent` may be NULL, and must otherwise last as long. */
void image_stacks_init(struct image_stacks *stacks, const struct image_stacks *parent);
/* Keeps only what a fork child that reports late would start with. */
void image_stacks_retire(struct image_stacks *stacks);
void image_stacks_deinit(struct image_stacks *stacks);
/* Returns false for an id that no agent would send. */
bool image_stacks_define(struct image_stacks *stacks, uint32_t frame_id, uint32_t frame);

void path_init(struct path *path);
void path_deinit(struct path *path);
bool path_grow(struct path *path, uint32_t depth);

uint32_t path_node(struct path *path, struct call_tree *tree, const struct image_stacks *stacks);
/* The same at one time: an agent keeps a frame's id when its code is replaced by other code. */
uint32_t path_node_at(struct path *path, struct call_tree *tree, const struct image_stacks *stacks,
		      struct generated *generated, uint64_t time_ns);
/* Free its slots with g_free(). */
struct stack_table stack_table_new(void);
void stack_table_add(struct stack_table *table, struct stack_slot *free_slot,
		     struct stack_slot slot);

/* Removes the slots whose values are in the set `values`. */
void stack_table_remove(struct stack_table *table, GHashTable *values);

/* One-to-one, so stacks that differ only in their last frame never collide. */
static ALWAYS_INLINE uint64_t stack_mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	return value ^ value >> 32;
}

/* The slot with this key and check, or the free one where it belongs. */
static ALWAYS_INLINE struct stack_slot *stack_table_find(const struct stack_table *table,
							 uint64_t key, uint32_t check)
{
	for (uint64_t index = key;; index++) {
		struct stack_slot *slot = &table->slots[index & table->mask];

		if (likely(slot->key == key && slot->check == check) || !slot->value)
			return slot;
	}
}

/* Returns false, with nothing changed, for a stack that no agent would send. */
static ALWAYS_INLINE bool path_update(struct path *path, uint32_t kept, const uint32_t *frame_ids,
				      uint32_t added)
{
	uint32_t depth = kept + added;

	if (unlikely(kept > path->depth || (depth >= path->capacity && !path_grow(path, depth))))
		return false;

	struct path_step *step = path->steps + kept;
	uint64_t hash = step->hash, hash_sum = step->hash_sum;

	for (uint32_t i = 0; i < added; i++) {
		uint32_t frame_id = frame_ids[i];

		step++;
		step->frame_id = frame_id;
		step->hash = hash = stack_mix(hash + frame_id);
		step->hash_sum = hash_sum += hash;
	}
	path->depth = depth;
	path->known_depth = MIN(path->known_depth, kept);
	return true;
}

static ALWAYS_INLINE uint32_t path_account(struct path *path, struct call_tree *tree,
					   struct image_stacks *stacks, struct heap *heap,
					   struct heap_thread *thread)
{
	const struct path_step *last = &path->steps[path->depth];
	uint64_t key = stack_mix(last->hash + thread->index);
	uint32_t check = (uint32_t)(last->hash_sum >> 32);
	struct stack_slot *slot = stack_table_find(&stacks->accounts, key, check);

	if (likely(slot->value))
		return slot->value;

	uint32_t account = heap_add_account(heap, thread, path_node(path, tree, stacks));

	stack_table_add(&stacks->accounts, slot, (struct stack_slot){ key, check, account });
	return account;
}
