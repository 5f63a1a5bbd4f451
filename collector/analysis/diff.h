/*
 * Diff: one metric of two profiles, in one tree of calls. Calls are matched by the names of their
 * functions, inlined ones too, so a shift of lines or a change of inlining is no difference.
 */
#pragma once

#include "collector/analysis/function_tree.h"

enum diff_side { DIFF_OLD, DIFF_NEW, DIFF_SIDES };

struct diff_costs {
	int64_t self[DIFF_SIDES], total[DIFF_SIDES];
	uint32_t self_classes, total_classes; /* of the blocks' sizes, where a heap is sampled */
};

struct diff_function {
	char *name;
	struct diff_costs costs; /* a stack counts once in `total`, however often it recurses */
	/* Where to look: in the new capture, unless only the old one has costs for it. */
	enum diff_side side;
	struct site site;
};

struct diff_node {
	uint32_t parent;   /* a lower index */
	uint32_t function; /* an index into `functions` */
	struct diff_costs costs;
};

struct diff {
	const struct profile *profiles[DIFF_SIDES];
	enum metric metric;
	struct diff_function *functions;
	uint32_t function_count;
	struct diff_node *nodes; /* node 0 is above the outermost frames, and has no function */
	uint32_t node_count;
};

/*
 * Borrows the profiles, which were made for the same query, and both have `metric` by account.
 * `key` is TREE_BY_NAME, or the much quicker TREE_OF_ENDS if only the functions' own costs are
 * read.
 */
struct diff *diff_new(const struct profile *const profiles[DIFF_SIDES], enum metric metric,
		      enum tree_key key);
void diff_free(struct diff *diff);

typedef struct diff diff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(diff, diff_free)

static inline int64_t diff_change(const int64_t costs[DIFF_SIDES])
{
	return cost_difference(costs[DIFF_NEW], costs[DIFF_OLD]);
}

/* By module of `capture`: whether `other` has that very file too. Free with g_free(). */
bool *diff_find_same_builds(const struct capture *capture, const struct capture *other);
/* The name by which a function is matched with one of the other capture. Free with g_free(). */
char *diff_comparable_name(const struct capture *capture, const bool *same_builds,
			   uint32_t function);

/* What one sample stands for, at most; or 0 where nothing is left to chance. */
double diff_sample_weight(const struct profile *profile, enum metric metric);

/* Whether chance alone could well make samples differ that much. Never so for exact figures. */
bool diff_is_noise(const struct diff *diff, const struct diff_costs *costs, bool by_total);
bool diff_totals_are_noise(const struct profile *const profiles[DIFF_SIDES], enum metric metric);

static inline const int64_t *diff_figures(const struct diff_costs *costs, bool by_total)
{
	return by_total ? costs->total : costs->self;
}

/* Of uint32_t, the largest change first: the functions, and the ends of stacks, that changed. */
GArray *diff_rank_functions(const struct diff *diff, bool by_total);
GArray *diff_rank_stacks(const struct diff *diff);
