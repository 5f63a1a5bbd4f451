/*
 * The stacks that have some of one metric, merged into one tree of function calls. Inlined
 * calls are nodes like any other. Building it takes time linear in the capture's nodes.
 */
#pragma once

#include "collector/analysis/profile.h"

/* What makes two calls from one caller the same node. */
enum tree_key {
	TREE_BY_NAME,	  /* for exports, so it also has the costs that are not code */
	TREE_OF_ENDS,	  /* the same without callers: each stack is only its last call */
	TREE_BY_FUNCTION, /* equal names in different modules stay apart */
	TREE_BY_LINE,
	TREE_BY_PLACE, /* a line stays apart from its inlined copies */
};

struct function_node {
	uint32_t parent; /* a lower index */
	uint32_t first_child, next_sibling;
	uint32_t place; /* the same for all calls with an equal key; 0 stands for an empty stack */
	int64_t total;
	bool is_start_up; /* it and all above it are the runtime's */
};

struct function_tree {
	const struct capture *capture;
	struct function_node *nodes; /* node 0 is above the outermost frames */
	uint32_t node_count;
	uint32_t *leaves; /* by account; 0 where it has no cost */
};

/*
 * `metric` is one that profile_by_account() has. From a heap stack, `fold` leaves out the wrappers
 * at the inner end, and the runtime's frames wherever they are. From a sample, whose frames are all
 * code that took time, it leaves out the runtime's above the program's first, and direct recursion.
 * The stack of a lock's waiter or holder ends at the program's last line.
 */
struct function_tree *function_tree_new(const struct profile *profile, enum metric metric,
					enum tree_key key, bool fold);
/* The same for any costs by account. */
struct function_tree *function_tree_of_costs(const struct profile *profile, const int64_t *costs,
					     bool of_samples, enum tree_key key, bool fold);
/* As function_tree_new(), but the stack of every wait ends at the program's last line. */
struct function_tree *function_tree_of_waiters(const struct profile *profile, enum metric metric,
					       enum tree_key key, bool fold);
void function_tree_free(struct function_tree *tree);

typedef struct function_tree function_tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(function_tree, function_tree_free)

/* Builds a tree stack by stack, with no totals and no `leaves`. One that folds takes one kind. */
struct tree_builder *tree_builder_new(const struct profile *profile, enum tree_key key, bool fold);
/* Returns the node at which the stack ends. */
uint32_t tree_builder_add(struct tree_builder *builder, uint32_t stack, bool of_samples);
/* Frees the builder. */
struct function_tree *tree_builder_finish(struct tree_builder *builder);

/* Fills in totals that are all zero. `leaves` and `costs` are by account. */
void function_tree_sum(struct function_tree *tree, const uint32_t *leaves, const int64_t *costs);

static inline uint32_t function_tree_function(const struct function_tree *tree, uint32_t node)
{
	return tree->capture->places[tree->nodes[node].place].function;
}

/* The cost of the stacks that end at the node. Takes a step for each child. */
int64_t function_tree_self(const struct function_tree *tree, uint32_t node);

struct function_costs {
	uint32_t function, source;
	int64_t self, total; /* a stack counts once in `total`, however often it recurses */
};

/* Of struct function_costs, highest first. */
GArray *function_tree_rank(const struct function_tree *tree, bool by_total);
