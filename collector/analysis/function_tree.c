#include "collector/analysis/function_tree.h"

#include "collector/base/pairs.h"

#define NOT_MERGED 0

struct tree_builder {
	struct function_tree *tree;
	struct blame *blame;
	bool fold, of_samples, keeps_only_ends;
	uint32_t capacity;
	uint32_t *keys;	  /* by place: the first place with an equal key */
	uint32_t *merged; /* by capture node: its node in the tree plus one, or NOT_MERGED */
	/* From parent and place to node, only for children that a short search would not find. */
	GHashTable *crowded;
	GArray *pending_nodes, *pending_places;
};

/* The children that are searched one by one. Most nodes have no more. */
enum { LISTED_CHILDREN = 8 };

static guint line_hash(const void *key)
{
	const struct capture_place *place = key;

	return HASH_OF(place->function, place->source, place->line);
}

static gboolean line_equal(const void *left, const void *right)
{
	const struct capture_place *a = left, *b = right;

	return a->function == b->function && a->source == b->source && a->line == b->line;
}

static bool goes_by_name(enum tree_key key)
{
	return key == TREE_BY_NAME || key == TREE_OF_ENDS;
}

static uint32_t *find_keys(const struct capture *capture, struct blame *blame, enum tree_key kind)
{
	g_autoptr(GHashTable) first =
		kind == TREE_BY_LINE ? g_hash_table_new(line_hash, line_equal) :
		goes_by_name(kind)   ? g_hash_table_new(g_str_hash, g_str_equal) :
				       g_hash_table_new(NULL, NULL);
	uint32_t *keys = g_new0(uint32_t, capture->place_count);

	for (uint32_t i = 1; i < capture->place_count; i++) {
		uint32_t pooled = blame_pool_unknown(blame, i);
		const struct capture_place *place = &capture->places[pooled];
		const struct capture_function *function = &capture->functions[place->function];
		const void *key = kind == TREE_BY_LINE || kind == TREE_BY_PLACE ?
					  (const void *)place :
				  goes_by_name(kind) ? (const void *)function->name :
						       (const void *)function;

		keys[i] = GPOINTER_TO_UINT(g_hash_table_lookup(first, key));
		if (!keys[i]) {
			keys[i] = pooled;
			g_hash_table_insert(first, (void *)key, GUINT_TO_POINTER(pooled));
		}
	}
	return keys;
}

static uint32_t add_node(struct tree_builder *builder, uint32_t parent, uint32_t place)
{
	struct function_tree *tree = builder->tree;

	if (tree->node_count == builder->capacity) {
		builder->capacity *= 2;
		tree->nodes = g_renew(struct function_node, tree->nodes, builder->capacity);
	}
	tree->nodes[tree->node_count] = (struct function_node){ .parent = parent, .place = place };
	return tree->node_count++;
}

static uint32_t child_at(struct tree_builder *builder, uint32_t parent, uint32_t place)
{
	struct function_tree *tree = builder->tree;
	uint32_t child = tree->nodes[parent].first_child, last = 0;
	unsigned listed = 0;

	place = builder->keys[place];
	for (; child && listed < LISTED_CHILDREN; listed++) {
		if (tree->nodes[child].place == place)
			return child;
		last = child;
		child = tree->nodes[child].next_sibling;
	}
	if (child) {
		child = pairs_find(builder->crowded, parent, place);
		if (child)
			return child;
	}
	child = add_node(builder, parent, place);
	if (listed == LISTED_CHILDREN)
		pairs_add(builder->crowded, parent, place, child);

	uint32_t *link = last ? &tree->nodes[last].next_sibling : &tree->nodes[parent].first_child;

	tree->nodes[child].next_sibling = *link;
	*link = child;
	return child;
}

static uint32_t pop(GArray *stack)
{
	return g_array_index(stack, uint32_t, --stack->len);
}

static uint32_t step_into(struct tree_builder *builder, uint32_t node, uint32_t place)
{
	struct function_tree *tree = builder->tree;

	if (!builder->fold || place == tree->capture->frames[CAPTURE_FRAME_TRUNCATED].place)
		return child_at(builder, node, place);

	enum role role = blame_role(builder->blame, place);

	if (!builder->of_samples)
		return role == ROLE_RUNTIME ? node : child_at(builder, node, place);

	/* A function that calls itself would otherwise be split over a node for each depth. */
	if (node && function_tree_function(tree, node) ==
			    tree->capture->places[builder->keys[place]].function)
		node = tree->nodes[node].parent;

	/* The runtime's frames stay for the stacks that never reach the program, like the loader's.
	 */
	bool is_starting = !node || tree->nodes[node].is_start_up;
	uint32_t child = child_at(builder, is_starting && role < ROLE_RUNTIME ? 0 : node, place);

	tree->nodes[child].is_start_up = is_starting && role >= ROLE_RUNTIME;
	return child;
}

/* Steps from `node` through one frame, from its real function to the inlined call at `place`. */
static uint32_t step_through(struct tree_builder *builder, uint32_t node, uint32_t place)
{
	const struct capture_place *places = builder->tree->capture->places;

	if (!place)
		return node;
	for (; places[place].caller; place = places[place].caller)
		g_array_append_val(builder->pending_places, place);
	node = step_into(builder, node, place);
	while (builder->pending_places->len)
		node = step_into(builder, node, pop(builder->pending_places));
	return node;
}

static uint32_t merge_stack(struct tree_builder *builder, uint32_t stack)
{
	const struct capture *capture = builder->tree->capture;

	for (; builder->merged[stack] == NOT_MERGED; stack = capture->nodes[stack].parent)
		g_array_append_val(builder->pending_nodes, stack);

	uint32_t node = builder->merged[stack] - 1;

	while (builder->pending_nodes->len) {
		stack = pop(builder->pending_nodes);
		node = step_through(builder, node, node_place(capture, stack));
		builder->merged[stack] = node + 1;
	}
	return node;
}

static uint32_t merge_leaf(struct tree_builder *builder, uint32_t stack)
{
	const struct capture *capture = builder->tree->capture;

	if (builder->of_samples && stack)
		return builder->keeps_only_ends ? child_at(builder, 0, node_place(capture, stack)) :
						  merge_stack(builder, stack);

	struct stack_end end = blame_stack_end(builder->blame, stack, builder->fold);

	if (builder->keeps_only_ends)
		return child_at(builder, 0, end.place);

	uint32_t node = merge_stack(builder, capture->nodes[end.node].parent);

	node = step_through(builder, node, capture->places[end.place].caller);
	return child_at(builder, node, end.place);
}

static bool has_cost(const struct profile *profile, enum metric metric, uint32_t account)
{
	const int64_t *costs = profile_by_account(profile, metric);

	return costs && costs[account];
}

static bool ends_in_program(const struct profile *profile, uint32_t account, bool of_waiters)
{
	return has_cost(profile, METRIC_LOCK_WAIT, account) ||
	       has_cost(profile, METRIC_LOCK_HOLD, account) ||
	       (of_waiters && has_cost(profile, METRIC_WAIT, account));
}

/* Every std::mutex is taken in the same function of the runtime, so that would own all the time. */
static uint32_t merge_up_to_program(struct tree_builder *builder, uint32_t stack)
{
	struct stack_end end = blame_sample_end(builder->blame, stack, true);

	if (builder->keeps_only_ends)
		return child_at(builder, 0, end.place);
	builder->of_samples = true;
	return step_through(builder,
			    merge_stack(builder, builder->tree->capture->nodes[end.node].parent),
			    end.place);
}

struct function_tree *function_tree_new(const struct profile *profile, enum metric metric,
					enum tree_key key, bool fold)
{
	return function_tree_of_costs(profile, profile_by_account(profile, metric),
				      metric_is_sampled(metric), key, fold);
}

struct tree_builder *tree_builder_new(const struct profile *profile, enum tree_key key, bool fold)
{
	const struct capture *capture = profile->capture;
	struct tree_builder *builder = g_new(struct tree_builder, 1);

	*builder = (struct tree_builder){
		.tree = g_new0(struct function_tree, 1),
		.blame = profile->blame,
		.fold = fold,
		.keeps_only_ends = key == TREE_OF_ENDS,
		.capacity = capture->node_count,
		.keys = find_keys(capture, profile->blame, key),
		.merged = g_new0(uint32_t, capture->node_count),
		.crowded = pairs_new(),
		.pending_nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.pending_places = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	builder->tree->capture = capture;
	builder->tree->nodes = g_new(struct function_node, builder->capacity);
	builder->merged[0] = add_node(builder, 0, 0) + 1;
	return builder;
}

uint32_t tree_builder_add(struct tree_builder *builder, uint32_t stack, bool of_samples)
{
	builder->of_samples = of_samples;
	return merge_leaf(builder, stack);
}

struct function_tree *tree_builder_finish(struct tree_builder *builder)
{
	struct function_tree *tree = builder->tree;

	g_free(builder->keys);
	g_free(builder->merged);
	g_hash_table_unref(builder->crowded);
	g_array_unref(builder->pending_nodes);
	g_array_unref(builder->pending_places);
	g_free(builder);
	return tree;
}

void function_tree_sum(struct function_tree *tree, const uint32_t *leaves, const int64_t *costs)
{
	for (uint32_t i = 1; i < tree->capture->account_count; i++)
		if (leaves[i])
			cost_add(&tree->nodes[leaves[i]].total, costs[i]);
	for (uint32_t i = tree->node_count - 1; i > 0; i--)
		cost_add(&tree->nodes[tree->nodes[i].parent].total, tree->nodes[i].total);
}

static struct function_tree *build(const struct profile *profile, const int64_t *costs,
				   bool of_samples, enum tree_key key, bool fold, bool of_waiters)
{
	const struct capture *capture = profile->capture;
	struct tree_builder *builder = tree_builder_new(profile, key, fold);
	uint32_t *leaves = g_new0(uint32_t, capture->account_count);

	for (uint32_t i = 1; i < capture->account_count; i++) {
		uint32_t stack = capture->accounts[i].node;

		if (costs[i] &&
		    (goes_by_name(key) || stack_kind(capture, stack) == CAPTURE_FRAME_CODE))
			leaves[i] = fold && of_samples && stack &&
						    ends_in_program(profile, i, of_waiters) ?
					    merge_up_to_program(builder, stack) :
					    tree_builder_add(builder, stack, of_samples);
	}

	struct function_tree *tree = tree_builder_finish(builder);

	tree->leaves = leaves;
	function_tree_sum(tree, leaves, costs);
	return tree;
}

struct function_tree *function_tree_of_costs(const struct profile *profile, const int64_t *costs,
					     bool of_samples, enum tree_key key, bool fold)
{
	return build(profile, costs, of_samples, key, fold, false);
}

struct function_tree *function_tree_of_waiters(const struct profile *profile, enum metric metric,
					       enum tree_key key, bool fold)
{
	return build(profile, profile_by_account(profile, metric), metric_is_sampled(metric), key,
		     fold, !metric_is_of_cpu(metric));
}

void function_tree_free(struct function_tree *tree)
{
	if (!tree)
		return;
	g_free(tree->nodes);
	g_free(tree->leaves);
	g_free(tree);
}

int64_t function_tree_self(const struct function_tree *tree, uint32_t node)
{
	int64_t self = tree->nodes[node].total;

	for (uint32_t child = tree->nodes[node].first_child; child;
	     child = tree->nodes[child].next_sibling)
		self = cost_difference(self, tree->nodes[child].total);
	return self;
}

static int compare_functions(const void *left, const void *right, void *by_total)
{
	const struct function_costs *a = left, *b = right;
	int self = cost_order(a->self, b->self), total = cost_order(a->total, b->total);

	return by_total ? total ?: self : self ?: total;
}

GArray *function_tree_rank(const struct function_tree *tree, bool by_total)
{
	const struct function_node *nodes = tree->nodes;
	uint32_t count = tree->capture->function_count;
	g_autofree struct function_costs *costs = g_new0(struct function_costs, count);
	g_autofree uint32_t *open_calls = g_new0(uint32_t, count);
	GArray *ranked = g_array_new(FALSE, FALSE, sizeof(struct function_costs));

	for (uint32_t node = nodes[0].first_child; node;) {
		uint32_t function = function_tree_function(tree, node);
		uint32_t next = nodes[node].first_child;

		cost_add(&costs[function].self, function_tree_self(tree, node));
		costs[function].source = tree->capture->places[nodes[node].place].source;
		if (!open_calls[function]++)
			cost_add(&costs[function].total, nodes[node].total);
		for (; !next && node; node = nodes[node].parent) {
			open_calls[function_tree_function(tree, node)]--;
			next = nodes[node].next_sibling;
		}
		node = next;
	}
	for (uint32_t i = 0; i < count; i++) {
		costs[i].function = i;
		if (costs[i].total)
			g_array_append_val(ranked, costs[i]);
	}
	g_array_sort_with_data(ranked, compare_functions, GINT_TO_POINTER(by_total));
	return ranked;
}
