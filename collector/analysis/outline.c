#include "collector/analysis/outline.h"

#include "collector/analysis/function_tree.h"
#include "collector/analysis/names.h"

/* Some cost that passes through one node of the function tree. */
struct strand {
	uint32_t key; /* strands with equal keys share a row */
	uint32_t node;
	int64_t cost;
};

/* A row, or a candidate for one. */
struct branch {
	struct outline_row row;
	GArray *strands; /* until it is expanded */
	struct branch *parent;
	GPtrArray *children; /* those that became rows */
	uint32_t candidate_children, order;
};

struct growth {
	const struct function_tree *tree;
	const struct outline_request *request;
	bool starts_at_lines; /* rather than at whole functions */
	GPtrArray *branches;  /* owns them all */
	GSequence *candidates;
};

static GArray *strands_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct strand));
}

static void strands_add(GArray *strands, uint32_t key, uint32_t node, int64_t cost)
{
	struct strand strand = { key, node, cost };

	if (cost)
		g_array_append_val(strands, strand);
}

static void branch_free(void *data)
{
	struct branch *branch = data;

	g_clear_pointer(&branch->strands, g_array_unref);
	g_ptr_array_unref(branch->children);
	g_free(branch);
}

static struct branch *branch_new(struct growth *growth, struct branch *parent)
{
	struct branch *branch = g_new0(struct branch, 1);

	branch->strands = strands_new();
	branch->children = g_ptr_array_new();
	branch->parent = parent;
	branch->order = growth->branches->len;
	g_ptr_array_add(growth->branches, branch);
	return branch;
}

static int compare_branches(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
	const struct branch *a = left, *b = right;

	return cost_order(a->row.total, b->row.total) ?: cost_order(b->order, a->order);
}

/* Groups the strands by key, as candidates for rows below `parent`. */
static void offer(struct growth *growth, struct branch *parent, const GArray *strands)
{
	const struct function_tree *tree = growth->tree;
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
	uint32_t first = growth->branches->len;
	bool is_top = !parent->parent;
	bool has_lines = is_top ? growth->starts_at_lines : growth->request->callers;

	for (guint i = 0; i < strands->len; i++) {
		const struct strand *strand = &g_array_index(strands, struct strand, i);
		struct branch *branch = g_hash_table_lookup(by_key, GUINT_TO_POINTER(strand->key));

		if (!branch) {
			const struct capture_place *place =
				&tree->capture->places[tree->nodes[strand->node].place];

			branch = branch_new(growth, parent);
			branch->row.depth = is_top ? 0 : parent->row.depth + 1;
			branch->row.site.function = place->function;
			branch->row.site.source = place->source;
			branch->row.site.line = has_lines ? place->line : 0;
			g_hash_table_insert(by_key, GUINT_TO_POINTER(strand->key), branch);
		}
		g_array_append_val(branch->strands, *strand);
		cost_add(&branch->row.total, strand->cost);
	}
	parent->candidate_children = growth->branches->len - first;
	if (!is_top && parent->row.depth + 1 == growth->request->max_depth)
		return;
	for (uint32_t i = first; i < growth->branches->len; i++)
		g_sequence_insert_sorted(growth->candidates, growth->branches->pdata[i],
					 compare_branches, NULL);
}

static void add_callees(const struct function_tree *tree, uint32_t node, GArray *strands)
{
	for (node = tree->nodes[node].first_child; node; node = tree->nodes[node].next_sibling)
		strands_add(strands, tree->nodes[node].place, node, tree->nodes[node].total);
}

static void expand(struct growth *growth, struct branch *branch)
{
	const struct function_tree *tree = growth->tree;
	g_autoptr(GArray) strands = g_steal_pointer(&branch->strands);
	g_autoptr(GArray) next = strands_new();

	for (guint i = 0; i < strands->len; i++) {
		const struct strand *strand = &g_array_index(strands, struct strand, i);
		uint32_t parent = tree->nodes[strand->node].parent;

		if (!growth->request->callers) {
			cost_add(&branch->row.self, function_tree_self(tree, strand->node));
			add_callees(tree, strand->node, next);
		} else if (parent) {
			strands_add(next, tree->nodes[parent].place, parent, strand->cost);
		}
	}
	offer(growth, branch, next);
}

static GArray *first_strands(const struct growth *growth, const bool *matched)
{
	const struct function_tree *tree = growth->tree;
	const struct function_node *nodes = tree->nodes;
	GArray *strands = strands_new();

	if (matched) {
		/* Only the outermost call on each stack, so that recursion counts once. */
		g_autofree bool *inside = g_new0(bool, tree->node_count);

		for (uint32_t i = 1; i < tree->node_count; i++) {
			uint32_t function = function_tree_function(tree, i);

			inside[i] = inside[nodes[i].parent] || matched[function];
			if (inside[i] && !inside[nodes[i].parent])
				strands_add(strands, function, i, nodes[i].total);
		}
	} else if (growth->request->callers) {
		for (uint32_t i = 1; i < tree->node_count; i++)
			strands_add(strands,
				    growth->starts_at_lines ? nodes[i].place :
							      function_tree_function(tree, i),
				    i, function_tree_self(tree, i));
	} else {
		add_callees(tree, 0, strands);
	}
	return strands;
}

/* Takes the heaviest candidate until a limit is met, so the rows are the most telling ones. */
static void grow(struct growth *growth, struct branch *root)
{
	const struct outline_request *request = growth->request;
	double least = (double)root->row.total * request->min_percent / 100;

	for (unsigned rows = 0; !request->max_rows || rows < request->max_rows; rows++) {
		GSequenceIter *heaviest = g_sequence_get_begin_iter(growth->candidates);

		if (g_sequence_iter_is_end(heaviest))
			break;

		struct branch *branch = g_sequence_get(heaviest);

		if ((double)branch->row.total < least)
			break;
		g_sequence_remove(heaviest);
		g_ptr_array_add(branch->parent->children, branch);
		expand(growth, branch);
	}
}

static void flatten(struct branch *root, struct outline *outline)
{
	g_autoptr(GPtrArray) pending = g_ptr_array_new();

	g_ptr_array_add(pending, root);
	while (pending->len) {
		struct branch *branch = g_ptr_array_remove_index(pending, pending->len - 1);
		GPtrArray *children = branch->children;

		branch->row.has_more = children->len < branch->candidate_children;
		outline->is_cut |= branch->row.has_more;
		if (branch != root)
			g_array_append_val(outline->rows, branch->row);
		for (guint i = children->len; i-- > 0;) {
			struct branch *child = children->pdata[i];

			child->row.is_last = i == children->len - 1;
			child->row.is_only_child =
				branch != root && child->row.total == branch->row.total;
			g_ptr_array_add(pending, child);
		}
	}
}

/* Someone who asks about a wrapper wants to see it. */
static bool matches_wrapper(const struct profile *profile, const bool *matched)
{
	for (uint32_t i = 1; matched && i < profile->capture->place_count; i++)
		if (matched[profile->capture->places[i].function] &&
		    blame_role(profile->blame, i) != ROLE_PROGRAM)
			return true;
	return false;
}

struct outline *outline_new(const struct profile *profile, struct outline_request request,
			    GError **error)
{
	g_autofree bool *matched =
		request.function ? g_new0(bool, profile->capture->function_count) : NULL;

	if (matched && !names_match(profile->capture, request.callers ? "--callers" : "--callees",
				    request.function, matched, error))
		return NULL;

	bool fold = !profile->query->keep_wrappers && !matches_wrapper(profile, matched);
	g_autoptr(function_tree) tree =
		function_tree_new(profile, profile->query->metric,
				  request.callers ? TREE_BY_LINE : TREE_BY_FUNCTION, fold);
	g_autoptr(GPtrArray) branches = g_ptr_array_new_with_free_func(branch_free);
	g_autoptr(GSequence) candidates = g_sequence_new(NULL);
	/* An allocation comes from a line, while samples are strewn over a function's lines. */
	bool starts_at_lines =
		request.callers && !matched && !metric_is_sampled(profile->query->metric);
	struct growth growth = { tree, &request, starts_at_lines, branches, candidates };
	g_autoptr(GArray) strands = first_strands(&growth, matched);
	struct branch *root = branch_new(&growth, NULL);
	struct outline *outline = g_new0(struct outline, 1);

	for (guint i = 0; i < strands->len; i++)
		cost_add(&root->row.total, g_array_index(strands, struct strand, i).cost);
	offer(&growth, root, strands);
	grow(&growth, root);
	outline->request = request;
	outline->rows = g_array_new(FALSE, FALSE, sizeof(struct outline_row));
	flatten(root, outline);
	return outline;
}

void outline_free(struct outline *outline)
{
	if (!outline)
		return;
	g_array_unref(outline->rows);
	g_free(outline);
}
