#include "collector/analysis/diff.h"

#include <math.h>

#include "collector/analysis/estimate.h"
#include "collector/base/order.h"
#include "collector/base/pairs.h"
#include "collector/base/text.h"

struct builder {
	struct diff *diff;
	GArray *functions, *nodes;
	GHashTable *by_name; /* to an index plus one */
	GHashTable *children;
	uint32_t *matches[DIFF_SIDES]; /* by function of that capture: an index plus one */
	const bool *same_builds;       /* of the side that is being added */
};

static char *name_by_file(const struct capture_module *module)
{
	return g_strdup_printf("%s %" G_GUINT64_FORMAT, module->path, module->mtime_ns);
}

bool *diff_find_same_builds(const struct capture *capture, const struct capture *other)
{
	g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool *are_same = g_new0(bool, capture->module_count);

	for (uint32_t i = 1; i < other->module_count; i++) {
		g_hash_table_add(ids, (char *)other->modules[i].build_id);
		g_hash_table_add(files, name_by_file(&other->modules[i]));
	}
	for (uint32_t i = 1; i < capture->module_count; i++) {
		const struct capture_module *module = &capture->modules[i];
		g_autofree char *file = name_by_file(module);

		are_same[i] = module->kind == CAPTURE_MODULE_FILE &&
			      (*module->build_id ? g_hash_table_contains(ids, module->build_id) :
						   g_hash_table_contains(files, file));
	}
	return are_same;
}

/* An offset names a function only within one build, so the others of a file go together. */
char *diff_comparable_name(const struct capture *capture, const bool *same_builds, uint32_t index)
{
	const struct capture_function *function = &capture->functions[index];
	const struct capture_module *module = &capture->modules[function->module];

	if (!function->named && function->module && !same_builds[function->module])
		return g_strdup_printf("[unnamed in %s]", text_basename(module->path));
	return g_strdup(*function->name ? function->name : "[unknown]");
}

static uint32_t match_function(struct builder *builder, enum diff_side side, uint32_t index)
{
	uint32_t *match = &builder->matches[side][index];

	if (!*match) {
		g_autofree char *name = diff_comparable_name(builder->diff->profiles[side]->capture,
							     builder->same_builds, index);

		*match = GPOINTER_TO_UINT(g_hash_table_lookup(builder->by_name, name));
		if (!*match) {
			struct diff_function function = { .name = g_steal_pointer(&name) };

			*match = g_array_append_val(builder->functions, function)->len;
			g_hash_table_insert(builder->by_name, function.name,
					    GUINT_TO_POINTER(*match));
		}
	}
	return *match - 1;
}

static uint32_t match_node(struct builder *builder, uint32_t parent, uint32_t function)
{
	uint32_t node = pairs_find(builder->children, parent, function);

	if (!node) {
		node = builder->nodes->len;
		g_array_append_vals(builder->nodes,
				    &(struct diff_node){ .parent = parent, .function = function },
				    1);
		pairs_add(builder->children, parent, function, node);
	}
	return node;
}

static void add_side(struct builder *builder, enum diff_side side, enum tree_key key)
{
	const struct profile *profile = builder->diff->profiles[side];
	g_autoptr(function_tree) tree = function_tree_of_waiters(
		profile, builder->diff->metric, key, !profile->query->keep_wrappers);
	g_autofree uint32_t *nodes = g_new0(uint32_t, tree->node_count);
	g_autofree bool *same_builds =
		diff_find_same_builds(profile->capture, builder->diff->profiles[!side]->capture);

	builder->same_builds = same_builds;
	g_array_index(builder->nodes, struct diff_node, 0).costs.total[side] = tree->nodes[0].total;
	for (uint32_t i = 1; i < tree->node_count; i++) {
		if (!tree->nodes[i].total && !tree->nodes[i].first_child)
			continue;

		uint32_t function = function_tree_function(tree, i);
		uint32_t match = match_function(builder, side, function);

		nodes[i] = match_node(builder, nodes[tree->nodes[i].parent], match);

		struct diff_function *entry =
			&g_array_index(builder->functions, struct diff_function, match);
		struct diff_costs *costs =
			&g_array_index(builder->nodes, struct diff_node, nodes[i]).costs;

		cost_add(&costs->self[side], function_tree_self(tree, i));
		cost_add(&costs->total[side], tree->nodes[i].total);
		entry->side = side;
		entry->site = (struct site){
			.function = function,
			.source = profile->capture->places[tree->nodes[i].place].source,
		};
	}
}

/* Sizes are known by call site, so a stack is taken to have all those of its last function. */
static void spread_size_classes(const struct builder *builder)
{
	struct diff *diff = builder->diff;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		GHashTableIter iterator;

		g_hash_table_iter_init(&iterator, diff->profiles[side]->sites);
		for (const struct site_costs *site;
		     g_hash_table_iter_next(&iterator, (void **)&site, NULL);) {
			uint32_t match = builder->matches[side][site->site.function];

			if (match && site->costs.of[diff->metric])
				diff->functions[match - 1].costs.self_classes |= site->size_classes;
		}
	}
	for (uint32_t i = diff->node_count - 1; i > 0; i--) {
		struct diff_costs *costs = &diff->nodes[i].costs;
		struct diff_costs *sum = &diff->functions[diff->nodes[i].function].costs;

		if (costs->self[DIFF_OLD] || costs->self[DIFF_NEW])
			costs->self_classes = sum->self_classes ?: ESTIMATE_ANY_SIZE;
		costs->total_classes |= costs->self_classes;
		sum->total_classes |= costs->total_classes;
		diff->nodes[diff->nodes[i].parent].costs.total_classes |= costs->total_classes;
	}
}

/* Walks the tree depth first, to know which calls have none of the same function above them. */
static void sum_functions(struct diff *diff)
{
	g_autofree uint32_t *first_child = g_new0(uint32_t, diff->node_count);
	g_autofree uint32_t *next_sibling = g_new0(uint32_t, diff->node_count);
	g_autofree uint32_t *open_calls = g_new0(uint32_t, diff->function_count);

	for (uint32_t i = diff->node_count - 1; i > 0; i--) {
		next_sibling[i] = first_child[diff->nodes[i].parent];
		first_child[diff->nodes[i].parent] = i;
	}
	for (uint32_t node = first_child[0]; node;) {
		const struct diff_node *entry = &diff->nodes[node];
		struct diff_costs *sum = &diff->functions[entry->function].costs;
		bool is_outermost = !open_calls[entry->function]++;
		uint32_t next = first_child[node];

		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			cost_add(&sum->self[side], entry->costs.self[side]);
			cost_add(&sum->total[side], is_outermost ? entry->costs.total[side] : 0);
		}
		for (; !next && node; node = diff->nodes[node].parent) {
			open_calls[diff->nodes[node].function]--;
			next = next_sibling[node];
		}
		node = next;
	}
}

struct weighed_site {
	uint32_t function; /* of the diff */
	enum diff_side side;
	int64_t cost;
	const struct site *site;
};

static int compare_weighed(const void *left, const void *right)
{
	const struct weighed_site *a = left, *b = right;

	return cost_order(a->function, b->function) ?:
		       cost_order(a->cost, b->cost) ?:
		       cost_order(a->side, b->side) ?:
						      cost_order(b->site->line, a->site->line);
}

static GArray *weigh_sites(const struct builder *builder)
{
	const struct diff *diff = builder->diff;
	GArray *weighed = g_array_new(FALSE, FALSE, sizeof(struct weighed_site));

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		GHashTableIter iterator;
		void *key;

		g_hash_table_iter_init(&iterator, diff->profiles[side]->sites);
		while (g_hash_table_iter_next(&iterator, &key, NULL)) {
			const struct site_costs *entry = key;
			uint32_t match = builder->matches[side][entry->site.function];
			struct weighed_site site = { match - 1, side, entry->costs.of[diff->metric],
						     &entry->site };

			if (match && site.cost)
				g_array_append_val(weighed, site);
		}
	}
	g_array_sort(weighed, compare_weighed);
	return weighed;
}

/*
 * Lines may have shifted, so a function's are paired by cost. Its line is the heaviest that has no
 * equal on the other side: a new one if it has grown, and otherwise an old one.
 */
static void choose_lines(const struct builder *builder)
{
	g_autoptr(GArray) weighed = weigh_sites(builder);
	const struct weighed_site *sites = (const void *)weighed->data;
	g_autofree bool *is_chosen = g_new0(bool, builder->diff->function_count);

	for (guint first = 0, end; first < weighed->len; first = end) {
		struct diff_function *function = &builder->diff->functions[sites[first].function];
		unsigned counts[DIFF_SIDES] = { 0 };

		for (end = first;
		     end < weighed->len && sites[end].function == sites[first].function &&
		     sites[end].cost == sites[first].cost;
		     end++)
			counts[sites[end].side]++;

		bool has_new = counts[DIFF_NEW] > counts[DIFF_OLD];
		bool is_gone = counts[DIFF_OLD] && !function->costs.self[DIFF_NEW];

		if (is_chosen[sites[first].function] || !(has_new || is_gone))
			continue;
		is_chosen[sites[first].function] = true;
		/* Among equals, nothing tells which one is the addition. */
		if (is_gone || !counts[DIFF_OLD]) {
			function->side = sites[first].side;
			function->site = *sites[first].site;
		}
	}
}

struct diff *diff_new(const struct profile *const profiles[DIFF_SIDES], enum metric metric,
		      enum tree_key key)
{
	const struct profile *old = profiles[DIFF_OLD], *new = profiles[DIFF_NEW];
	struct diff *result = g_new0(struct diff, 1);
	struct builder builder = {
		.diff = result,
		.functions = g_array_new(FALSE, FALSE, sizeof(struct diff_function)),
		.nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct diff_node)), 1),
		.by_name = g_hash_table_new(g_str_hash, g_str_equal),
		.children = pairs_new(),
		.matches = { g_new0(uint32_t, old->capture->function_count),
			     g_new0(uint32_t, new->capture->function_count) },
	};

	*result = (struct diff){ .profiles = { old, new }, .metric = metric };
	add_side(&builder, DIFF_OLD, key);
	add_side(&builder, DIFF_NEW, key);
	result->function_count = builder.functions->len;
	result->functions = (void *)g_array_free(builder.functions, FALSE);
	result->node_count = builder.nodes->len;
	result->nodes = (void *)g_array_free(builder.nodes, FALSE);
	sum_functions(result);
	if (estimate_concerns(old, result->metric) || estimate_concerns(new, result->metric))
		spread_size_classes(&builder);
	if (!metric_is_sampled(result->metric))
		choose_lines(&builder);
	g_hash_table_unref(builder.by_name);
	g_hash_table_unref(builder.children);
	g_free(builder.matches[DIFF_OLD]);
	g_free(builder.matches[DIFF_NEW]);
	return result;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	for (uint32_t i = 0; i < diff->function_count; i++)
		g_free(diff->functions[i].name);
	g_free(diff->functions);
	g_free(diff->nodes);
	g_free(diff);
}

struct ranked {
	uint32_t index;
	int64_t change;
};

/* Of two that are as large, growth comes first. */
static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	double a_size = fabs((double)a->change), b_size = fabs((double)b->change);

	return ORDER(b_size, a_size) ?: cost_order(a->change, b->change);
}

/* The figures lie `stride` bytes apart. */
static GArray *rank(const int64_t *first_costs, size_t stride, uint32_t count)
{
	g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct ranked));
	GArray *indexes = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t i = 0; i < count; i++) {
		struct ranked entry = { i, diff_change((const void *)((const char *)first_costs +
								      i * stride)) };

		if (entry.change)
			g_array_append_val(changes, entry);
	}
	g_array_sort(changes, compare_ranked);
	for (guint i = 0; i < changes->len; i++)
		g_array_append_val(indexes, g_array_index(changes, struct ranked, i).index);
	return indexes;
}

GArray *diff_rank_functions(const struct diff *diff, bool by_total)
{
	static const struct diff_function none;
	const struct diff_costs *costs = &(diff->function_count ? diff->functions : &none)->costs;

	return rank(diff_figures(costs, by_total), sizeof(*diff->functions), diff->function_count);
}

GArray *diff_rank_stacks(const struct diff *diff)
{
	return rank(diff->nodes->costs.self, sizeof(*diff->nodes), diff->node_count);
}
