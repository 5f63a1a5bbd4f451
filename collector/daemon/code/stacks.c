#include "collector/daemon/code/stacks.h"

#include "collector/daemon/code/generated.h"

enum { FIRST_SLOTS = 64, FIRST_STEPS = 32 };
/* Not zero, which mixes to itself. */
#define EMPTY_STACK_HASH 0x243f6a8885a308d3

static struct stack_table table_new(uint64_t capacity)
{
	return (struct stack_table){ g_new0(struct stack_slot, capacity), capacity - 1, 0 };
}

struct stack_table stack_table_new(void)
{
	return table_new(FIRST_SLOTS);
}

static void rebuild(struct stack_table *table, uint64_t capacity)
{
	struct stack_table old = *table;

	*table = table_new(capacity);
	table->used = old.used;
	for (const struct stack_slot *next = old.slots; next <= old.slots + old.mask; next++)
		if (next->value)
			*stack_table_find(table, next->key, next->check) = *next;
	g_free(old.slots);
}

void stack_table_add(struct stack_table *table, struct stack_slot *free_slot,
		     struct stack_slot slot)
{
	*free_slot = slot;
	if (++table->used > table->mask / 2)
		rebuild(table, (table->mask + 1) * 2);
}

void stack_table_remove(struct stack_table *table, GHashTable *values)
{
	uint64_t used_before = table->used;

	for (struct stack_slot *slot = table->slots; slot <= table->slots + table->mask; slot++) {
		if (slot->value && g_hash_table_contains(values, GUINT_TO_POINTER(slot->value))) {
			slot->value = 0;
			table->used--;
		}
	}
	if (table->used == used_before)
		return;

	/* Room for as many as there just were, and not for the most that there ever were. */
	uint64_t capacity = (uint64_t)2 << g_bit_storage(used_before);

	rebuild(table, CLAMP(capacity, FIRST_SLOTS, table->mask + 1));
}

void call_tree_init(struct call_tree *tree, struct capture_writer *writer)
{
	*tree = (struct call_tree){ g_array_new(FALSE, TRUE, sizeof(uint32_t)),
				    table_new(FIRST_SLOTS), writer };
}

void call_tree_deinit(struct call_tree *tree)
{
	g_array_unref(tree->chained_frames);
	g_free(tree->nodes.slots);
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
	GArray *chained = tree->chained_frames;
	/* The newest node has no children yet. */
	bool is_newest = parent + 1 >= chained->len;

	if (frame && !is_newest && g_array_index(chained, uint32_t, parent + 1) == frame)
		return parent + 1;

	uint64_t key = stack_mix((uint64_t)parent << 32 | frame);
	uint32_t node = is_newest ? 0 : stack_table_find(&tree->nodes, key, 0)->value;

	if (node)
		return node;
	node = capture_add_node(tree->writer, (struct capture_node){ parent, frame });
	g_array_set_size(chained, MAX(chained->len, node + 1));
	if (frame && node == parent + 1)
		g_array_index(chained, uint32_t, node) = frame;
	else
		stack_table_add(&tree->nodes, stack_table_find(&tree->nodes, key, 0),
				(struct stack_slot){ key, 0, node });
	return node;
}

void image_stacks_init(struct image_stacks *stacks, const struct image_stacks *parent)
{
	stacks->accounts = table_new(FIRST_SLOTS);
	stacks->frames = g_hash_table_new(NULL, NULL);
	stacks->parent = parent;
}

void image_stacks_retire(struct image_stacks *stacks)
{
	g_clear_pointer(&stacks->accounts.slots, g_free);
}

void image_stacks_deinit(struct image_stacks *stacks)
{
	image_stacks_retire(stacks);
	g_clear_pointer(&stacks->frames, g_hash_table_unref);
}

bool image_stacks_define(struct image_stacks *stacks, uint32_t frame_id, uint32_t frame)
{
	if (frame_id < WIRE_FRAME_FIRST)
		return false;
	g_hash_table_insert(stacks->frames, GUINT_TO_POINTER(frame_id), GUINT_TO_POINTER(frame));
	return true;
}

void path_init(struct path *path)
{
	*path = (struct path){ .steps = g_new0(struct path_step, FIRST_STEPS),
			       .capacity = FIRST_STEPS };
	path->steps[0].hash = EMPTY_STACK_HASH;
}

void path_deinit(struct path *path)
{
	g_clear_pointer(&path->steps, g_free);
}

bool path_grow(struct path *path, uint32_t depth)
{
	if (depth > WIRE_MAX_DEPTH)
		return false;
	path->capacity = MIN(depth * 2, WIRE_MAX_DEPTH + 1);
	path->steps = g_renew(struct path_step, path->steps, path->capacity);
	return true;
}

/* 0 for an id that was never defined. */
static uint32_t frame_of(const struct image_stacks *stacks, uint32_t frame_id)
{
	uint32_t frame = 0;

	for (; stacks && !frame; stacks = stacks->parent)
		frame = GPOINTER_TO_UINT(
			g_hash_table_lookup(stacks->frames, GUINT_TO_POINTER(frame_id)));
	return frame;
}

/* A step without a frame cuts the stack, as a walk that stopped there would. */
static uint32_t node_after(struct call_tree *tree, uint32_t parent, const struct path_step *step,
			   uint32_t frame)
{
	if (step->frame_id == WIRE_FRAME_PROFILER)
		return parent;
	return frame ? call_tree_child(tree, parent, frame) :
		       call_tree_child(tree, 0, CAPTURE_FRAME_TRUNCATED);
}

uint32_t path_node(struct path *path, struct call_tree *tree, const struct image_stacks *stacks)
{
	for (; path->known_depth < path->depth; path->known_depth++) {
		struct path_step *step = &path->steps[path->known_depth + 1];

		step->node =
			node_after(tree, step[-1].node, step, frame_of(stacks, step->frame_id));
	}
	return path->steps[path->depth].node;
}

uint32_t path_node_at(struct path *path, struct call_tree *tree, const struct image_stacks *stacks,
		      struct generated *generated, uint64_t time_ns)
{
	uint32_t node = 0;

	if (!generated_has_lasting_frames(generated))
		return path_node(path, tree, stacks);
	for (uint32_t i = 1; i <= path->depth; i++) {
		uint32_t frame = frame_of(stacks, path->steps[i].frame_id);

		node = node_after(tree, node, &path->steps[i],
				  generated_frame_at(generated, frame, time_ns));
	}
	return node;
}
