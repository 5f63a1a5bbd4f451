/* The stacks that an export shows, for one metric or several, as one tree of calls. */
#pragma once

#include "collector/analysis/function_tree.h"

struct metric_list {
	enum metric of[METRIC_COUNT];
	unsigned count;
};

/* Those that were measured and that the profile has by account; the first is to open. */
struct metric_list metric_list_of(const struct profile *profile);

struct stacks {
	const struct profile *profile;
	struct metric_list metrics;
	struct function_tree *tree;
	/* By account, or 0. Only a heap stack ends above the allocation function. */
	uint32_t *heap_leaves, *sample_leaves;
};

/* Has the stacks with a cost in any of the metrics. */
struct stacks *stacks_new_of_metrics(const struct profile *profile, struct metric_list metrics,
				     enum tree_key key);
/* The same for metric_list_of(). */
struct stacks *stacks_new(const struct profile *profile, enum tree_key key);
/* The same for the heap stacks of all selected accounts, whatever their costs. */
struct stacks *stacks_new_of_heap(const struct profile *profile, enum tree_key key);
void stacks_free(struct stacks *stacks);

static inline const uint32_t *stacks_leaves(const struct stacks *stacks, enum metric metric)
{
	return metric_is_sampled(metric) ? stacks->sample_leaves : stacks->heap_leaves;
}

/* Sets the tree's totals to those of one metric. */
void stacks_sum(struct stacks *stacks, enum metric metric);

/*
 * A routine is a function in one source file, which is how other tools tell functions apart. By
 * place: the first place of its routine. Free with g_free().
 */
uint32_t *routines_find(const struct capture *capture);

/* That of its function, or `[unknown]` for place 0, which stands for an empty stack. */
const char *place_name(const struct capture *capture, uint32_t place);

/* Empty if it is not known. */
static inline const char *place_path(const struct capture *capture, uint32_t place)
{
	return capture->sources[capture->places[place].source].path;
}

static inline uint32_t place_module(const struct capture *capture, uint32_t place)
{
	return capture->functions[capture->places[place].function].module;
}

/* Its source file, or else its module's. Empty if neither is known. */
static inline const char *place_file(const struct capture *capture, uint32_t place)
{
	return capture->places[place].source ? place_path(capture, place) :
					       capture->modules[place_module(capture, place)].path;
}

/* Whose code it is, for a colour. */
enum code { CODE_NONE, CODE_PROGRAM, CODE_RUNTIME, CODE_KERNEL };

enum code place_code(const struct profile *profile, uint32_t place);
