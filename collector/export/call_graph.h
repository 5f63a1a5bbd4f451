/* The calls of a tree of stacks, merged by caller and callee. */
#pragma once

#include "collector/export/stacks.h"

#define CALL_GRAPH_SKIP UINT32_MAX

struct call {
	uint32_t caller, callee;
	bool is_direct; /* in some stack, nothing was skipped between the two */
};

/* How often a stack that recurses counts. */
enum recursion {
	ONCE_PER_CALL,
	ONCE_PER_CALLEE, /* so the calls into a function add up to its total */
};

struct call_graph {
	GArray *calls;	/* of struct call */
	int64_t *costs; /* by call, and then by the stacks' list of metrics */
};

/*
 * `callers` and `callees` say by place what it stands for at either end of a call: a place, or in
 * both CALL_GRAPH_SKIP. The tree's totals change.
 */
struct call_graph call_graph_new(struct stacks *stacks, const uint32_t *callers,
				 const uint32_t *callees, enum recursion recursion);
void call_graph_clear(struct call_graph *graph);

typedef struct call_graph call_graph;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(call_graph, call_graph_clear)
