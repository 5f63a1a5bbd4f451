#include "collector/analysis/blame.h"

/* A stripped library's wrapper reaches malloc through at most this many functions of its own. */
enum { MAX_NAMELESS_HELPERS = 2 };

/* Consecutive frames that are all passed over. */
enum run {
	RUN_OF_ALLOCATORS,
	RUN_OF_WRAPPERS,
	RUN_OF_NAMELESS,
	RUN_OF_RUNTIME,
	RUN_OF_KERNEL,
	RUN_KINDS
};

struct blame {
	const struct capture *capture;
	const bool *extra_wrappers;
	uint32_t unknown_place;	       /* 0 until one is met */
	uint8_t *roles;		       /* by function; 0 until it is classified */
	uint32_t *run_tops[RUN_KINDS]; /* by node: the outermost node of its run; 0 until known */
};

struct blame *blame_new(const struct capture *capture, const bool *extra_wrappers)
{
	struct blame *blame = g_new0(struct blame, 1);

	blame->capture = capture;
	blame->extra_wrappers = extra_wrappers;
	blame->roles = g_new0(uint8_t, capture->function_count);
	for (enum run run = 0; run < RUN_KINDS; run++)
		blame->run_tops[run] = g_new0(uint32_t, capture->node_count);
	return blame;
}

void blame_free(struct blame *blame)
{
	if (!blame)
		return;
	for (enum run run = 0; run < RUN_KINDS; run++)
		g_free(blame->run_tops[run]);
	g_free(blame->roles);
	g_free(blame);
}

static enum role classify(const struct blame *blame, const struct capture_place *place)
{
	const struct capture *capture = blame->capture;
	const struct capture_function *function = &capture->functions[place->function];

	if (capture->modules[function->module].kind == CAPTURE_MODULE_KERNEL)
		return ROLE_KERNEL;

	/* A made-up name says nothing about the function, though its module may be libmimalloc. */
	bool has_name = function->named || !function->module;
	enum role role = wrappers_classify(has_name ? function->name : "",
					   capture->modules[function->module].path,
					   capture->sources[place->source].path);

	if (role == ROLE_PROGRAM && blame->extra_wrappers && blame->extra_wrappers[place->function])
		return ROLE_WRAPPER;
	return role;
}

uint32_t blame_pool_unknown(struct blame *blame, uint32_t place)
{
	const struct capture *capture = blame->capture;
	const struct capture_function *function =
		&capture->functions[capture->places[place].function];

	if (function->named || function->module || !g_str_equal(function->name, "[unknown]"))
		return place;
	blame->unknown_place = blame->unknown_place ?: place;
	return blame->unknown_place;
}

enum role blame_role(struct blame *blame, uint32_t place)
{
	const struct capture_place *entry = &blame->capture->places[place];

	if (!blame->roles[entry->function])
		blame->roles[entry->function] = classify(blame, entry);
	return blame->roles[entry->function];
}

static const struct capture_function *function_at(const struct capture *capture, uint32_t node)
{
	return &capture->functions[capture->places[node_place(capture, node)].function];
}

/* Passes over the node's inlined calls of role `least` and above. The place is 0 if all are. */
static struct stack_end end_in_frame(struct blame *blame, uint32_t node, enum role least)
{
	const struct capture_place *places = blame->capture->places;
	struct stack_end end = { .node = node, .place = node_place(blame->capture, node) };

	for (; end.place && blame_role(blame, end.place) >= least;
	     end.place = places[end.place].caller)
		end.via = places[end.place].function;
	return end;
}

/* Whether the node is a nameless function through which a wrapper in its module allocates. */
static bool is_wrappers_helper(struct blame *blame, uint32_t node)
{
	const struct capture *capture = blame->capture;
	uint32_t module = function_at(capture, node)->module;

	if (function_at(capture, node)->named)
		return false;
	for (unsigned i = 0; i < MAX_NAMELESS_HELPERS; i++) {
		node = capture->nodes[node].parent;
		if (!node || function_at(capture, node)->module != module)
			return false;
		if (function_at(capture, node)->named)
			return blame_role(blame, node_place(capture, node)) == ROLE_WRAPPER;
	}
	return false;
}

static bool is_in_run(struct blame *blame, enum run run, uint32_t node)
{
	if (!node)
		return false;
	switch (run) {
	case RUN_OF_ALLOCATORS:
		return !end_in_frame(blame, node, ROLE_ALLOCATOR).place;
	case RUN_OF_WRAPPERS:
		return !end_in_frame(blame, node, ROLE_WRAPPER).place ||
		       is_wrappers_helper(blame, node);
	case RUN_OF_RUNTIME:
		return !end_in_frame(blame, node, ROLE_RUNTIME).place;
	case RUN_OF_KERNEL:
		return !end_in_frame(blame, node, ROLE_KERNEL).place;
	default:
		return !function_at(blame->capture, node)->named ||
		       !end_in_frame(blame, node, ROLE_RUNTIME).place;
	}
}

/* The outermost node of the run that starts at `node`, or 0 if none starts there. */
static uint32_t run_top(struct blame *blame, enum run run, uint32_t node)
{
	const struct capture_node *nodes = blame->capture->nodes;
	uint32_t *tops = blame->run_tops[run];
	uint32_t last = node;

	if (!is_in_run(blame, run, node))
		return 0;
	while (!tops[last] && is_in_run(blame, run, nodes[last].parent))
		last = nodes[last].parent;

	uint32_t top = tops[last] ?: last;

	for (; node != last; node = nodes[node].parent)
		tops[node] = top;
	return top;
}

/* Moves the end up past a run and the inlined calls of role `least`, unless nothing is above. */
static struct stack_end fold_end(struct blame *blame, struct stack_end plain, enum run run,
				 enum role least)
{
	const struct capture_node *nodes = blame->capture->nodes;
	uint32_t top = run_top(blame, run, plain.node);

	if (top && !nodes[top].parent)
		return plain;

	struct stack_end end = end_in_frame(blame, top ? nodes[top].parent : plain.node, least);

	if (end.node == plain.node && end.place == plain.place)
		return plain;
	if (!end.via)
		end.via = end_in_frame(blame, top, ROLE_PROGRAM).via;
	return end;
}

struct stack_end blame_stack_end(struct blame *blame, uint32_t node, bool fold)
{
	uint32_t top = run_top(blame, RUN_OF_ALLOCATORS, node);

	if (top)
		node = blame->capture->nodes[top].parent;
	if (!node)
		return (struct stack_end){ 0 };

	struct stack_end plain = { .node = node,
				   .place = end_in_frame(blame, node, ROLE_ALLOCATOR).place };

	return fold ? fold_end(blame, plain, RUN_OF_WRAPPERS, ROLE_WRAPPER) : plain;
}

struct stack_end blame_sample_end(struct blame *blame, uint32_t node, bool fold)
{
	const struct capture *capture = blame->capture;
	uint32_t entry = fold ? run_top(blame, RUN_OF_KERNEL, node) : 0;
	uint32_t caller = capture->nodes[entry].parent;
	bool in_kernel = caller && capture->nodes[caller].frame != CAPTURE_FRAME_TRUNCATED;
	struct stack_end end = { .node = in_kernel ? caller : node };

	end.place = node_place(capture, end.node);
	if (fold && end.node)
		end = fold_end(blame, end, RUN_OF_RUNTIME, ROLE_RUNTIME);
	end.in_kernel = in_kernel;
	return end;
}

static uint32_t named_function_from(struct blame *blame, uint32_t node)
{
	const struct capture *capture = blame->capture;
	uint32_t top = run_top(blame, RUN_OF_NAMELESS, node);

	node = top ? capture->nodes[top].parent : node;
	return node ? capture->places[end_in_frame(blame, node, ROLE_RUNTIME).place].function : 0;
}

uint32_t blame_named_caller(struct blame *blame, uint32_t node)
{
	return named_function_from(blame, blame->capture->nodes[node].parent);
}

uint32_t blame_caller(struct blame *blame, struct stack_end end)
{
	const struct capture *capture = blame->capture;
	uint32_t place = capture->places[end.place].caller;

	while (place && blame_role(blame, place) >= ROLE_RUNTIME)
		place = capture->places[place].caller;
	return place ? capture->places[place].function :
		       named_function_from(blame, capture->nodes[end.node].parent);
}
