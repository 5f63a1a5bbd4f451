#include "collector/export/call_graph.h"

#include "collector/base/pairs.h"

#define NO_CALL UINT32_MAX

/* By node: the call that leads to it. Free with g_free(). */
static uint32_t *find_calls(const struct function_tree *tree, const uint32_t *callers,
			    const uint32_t *callees, GArray *calls)
{
	const struct function_node *nodes = tree->nodes;
	g_autoptr(GHashTable) known = pairs_new();
	g_autofree uint32_t *shown = g_new0(uint32_t, tree->node_count); /* it, or one above */
	uint32_t *of_nodes = g_new(uint32_t, tree->node_count);

	for (uint32_t i = 1; i < tree->node_count; i++) {
		uint32_t above = shown[nodes[i].parent];
		struct call call = { callers[nodes[above].place], callees[nodes[i].place], false };

		shown[i] = call.callee == CALL_GRAPH_SKIP ? above : i;
		of_nodes[i] = NO_CALL;
		if (!above || call.callee == CALL_GRAPH_SKIP)
			continue;

		uint32_t number = pairs_find(known, call.caller, call.callee);

		if (!number) {
			number = g_array_append_val(calls, call)->len;
			pairs_add(known, call.caller, call.callee, number);
		}
		of_nodes[i] = number - 1;
		g_array_index(calls, struct call, of_nodes[i]).is_direct |=
			above == nodes[i].parent;
	}
	return of_nodes;
}

/* Takes the call from each node whose key a node above it has too. Keys are below `count`. */
static void drop_repeats(const struct function_tree *tree, uint32_t *of_nodes,
			 const uint32_t *callees, uint32_t count)
{
	const struct function_node *nodes = tree->nodes;
	g_autofree uint32_t *holders = g_new0(uint32_t, count); /* by key: its outermost node */

	for (uint32_t node = nodes[0].first_child; node;) {
		uint32_t key = callees ? callees[nodes[node].place] : of_nodes[node];
		uint32_t next = nodes[node].first_child;

		if (key < count && holders[key])
			of_nodes[node] = NO_CALL;
		else if (key < count)
			holders[key] = node;
		for (; !next && node; node = nodes[node].parent) {
			key = callees ? callees[nodes[node].place] : of_nodes[node];
			if (key < count && holders[key] == node)
				holders[key] = 0;
			next = nodes[node].next_sibling;
		}
		node = next;
	}
}

struct call_graph call_graph_new(struct stacks *stacks, const uint32_t *callers,
				 const uint32_t *callees, enum recursion recursion)
{
	const struct function_tree *tree = stacks->tree;
	struct call_graph graph = { .calls = g_array_new(FALSE, FALSE, sizeof(struct call)) };
	g_autofree uint32_t *of_nodes = find_calls(tree, callers, callees, graph.calls);
	size_t width = stacks->metrics.count;

	if (recursion == ONCE_PER_CALL)
		drop_repeats(tree, of_nodes, NULL, graph.calls->len);
	else
		drop_repeats(tree, of_nodes, callees, tree->capture->place_count);
	graph.costs = g_new0(int64_t, graph.calls->len * width);
	for (size_t metric = 0; metric < width; metric++) {
		stacks_sum(stacks, stacks->metrics.of[metric]);
		for (uint32_t i = 1; i < tree->node_count; i++)
			if (tree->nodes[i].total && of_nodes[i] != NO_CALL)
				cost_add(&graph.costs[of_nodes[i] * width + metric],
					 tree->nodes[i].total);
	}
	return graph;
}

void call_graph_clear(struct call_graph *graph)
{
	g_array_unref(graph->calls);
	g_free(graph->costs);
}
