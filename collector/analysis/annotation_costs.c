#include "collector/analysis/annotation_costs.h"

#include "collector/base/order.h"
#include "collector/base/pairs.h"

struct walk_node {
	int64_t self, total;
	uint32_t end_place; /* where the stacks that end in this node do */
	uint32_t first_child, next_sibling;
	guint open_mark; /* the length of `open` before the call that leads here */
};

struct walk {
	const struct capture *capture;
	uint32_t function;
	const uint64_t *instruction_starts;
	struct annotation_costs *costs;
	struct walk_node *nodes;
	GPtrArray *open; /* the tallies that the stack at hand passes through */
};

static void tally_free(void *data)
{
	struct tally *tally = data;

	g_clear_pointer(&tally->callees, g_hash_table_unref);
	g_free(tally);
}

/* g_int64_hash() may take only the low half, which is the same for a line of any source. */
static guint hash_key(const void *key)
{
	return pairs_hash(GSIZE_TO_POINTER(*(const uint64_t *)key));
}

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(hash_key, g_int64_equal, tally_free, NULL);
}

static struct tally *intern(GHashTable *table, uint64_t key)
{
	struct tally *tally = g_hash_table_lookup(table, &key);

	if (!tally) {
		tally = g_new0(struct tally, 1);
		tally->key = key;
		g_hash_table_add(table, tally);
	}
	return tally;
}

const struct tally *tally_find(GHashTable *table, uint64_t key)
{
	static const struct tally nothing;

	return (table ? g_hash_table_lookup(table, &key) : NULL) ?: &nothing;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;

	return cost_order(a->total, b->total) ?: ORDER(a->key, b->key);
}

GPtrArray *tally_rank(GHashTable *table)
{
	GPtrArray *ranked = g_ptr_array_new();
	g_autoptr(GList) tallies = table ? g_hash_table_get_keys(table) : NULL;

	for (GList *link = tallies; link; link = link->next)
		g_ptr_array_add(ranked, link->data);
	g_ptr_array_sort(ranked, compare_tallies);
	return ranked;
}

uint32_t frame_place_in(const struct capture *capture, uint32_t frame, uint32_t function)
{
	uint32_t place = capture->frames[frame].place;

	while (place && capture->places[place].function != function)
		place = capture->places[place].caller;
	return place;
}

uint32_t frame_host(const struct capture *capture, uint32_t frame)
{
	uint32_t place = capture->frames[frame].place;

	while (capture->places[place].caller)
		place = capture->places[place].caller;
	return capture->places[place].function;
}

/* Stacks worth `value` pass through the tally. They count unless they did so further out. */
static void enter(struct walk *walk, struct tally *tally, int64_t value)
{
	if (!tally->depth++)
		cost_add(&tally->total, value);
	g_ptr_array_add(walk->open, tally);
}

static void enter_or_end(struct walk *walk, struct tally *tally, int64_t value, uint64_t callee)
{
	enter(walk, tally, value);
	if (!callee) {
		cost_add(&tally->self, value);
		return;
	}
	if (!tally->callees)
		tally->callees = table_new();
	enter(walk, intern(tally->callees, callee), value);
}

static void leave(struct walk *walk, guint mark)
{
	for (guint i = mark; i < walk->open->len; i++)
		((struct tally *)walk->open->pdata[i])->depth--;
	g_ptr_array_set_size(walk->open, (int)mark);
}

/* Stacks worth `value` leave `place` of the frame for the function `callee`, or end there. */
static void cross_frame(struct walk *walk, uint32_t frame, uint32_t place, uint32_t callee,
			int64_t value)
{
	const struct capture *capture = walk->capture;
	struct annotation_costs *costs = walk->costs;
	uint64_t real_callee = callee_key(callee, false), next = real_callee;
	bool is_crossed = false;

	for (; place; place = capture->places[place].caller) {
		const struct capture_place *entry = &capture->places[place];

		if (entry->function == walk->function) {
			enter_or_end(walk,
				     intern(costs->lines, line_key(entry->source, entry->line)),
				     value, next);
			enter_or_end(walk, &costs->whole, value, next);
			is_crossed = true;
		}
		next = callee_key(entry->function, true);
	}
	if (!is_crossed)
		return;
	enter_or_end(walk, intern(costs->instructions, walk->instruction_starts[frame]), value,
		     real_callee);
	enter(walk, intern(costs->hosts, frame_host(capture, frame)), value);
}

static struct walk_node *link_nodes(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	struct walk_node *nodes = g_new0(struct walk_node, capture->node_count);

	for (uint32_t i = 1; i < capture->account_count; i++) {
		uint32_t node = capture->accounts[i].node;

		if (!profile->by_account[i])
			continue;

		struct stack_end end = metric_is_sampled(profile->query->metric) ?
					       blame_sample_end(profile->blame, node, false) :
					       blame_stack_end(profile->blame, node, false);

		cost_add(&nodes[end.node].self, profile->by_account[i]);
		nodes[end.node].end_place = end.place;
	}
	for (uint32_t i = capture->node_count; i-- > 1;) {
		struct walk_node *parent = &nodes[capture->nodes[i].parent];

		cost_add(&nodes[i].total, nodes[i].self);
		if (!nodes[i].total)
			continue;
		cost_add(&parent->total, nodes[i].total);
		nodes[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
	return nodes;
}

static void descend(struct walk *walk, uint32_t node)
{
	const struct capture *capture = walk->capture;
	struct walk_node *own = &walk->nodes[node];
	uint32_t frame = capture->nodes[node].frame;
	uint32_t caller = capture->nodes[capture->nodes[node].parent].frame;

	own->open_mark = walk->open->len;
	cross_frame(walk, caller, capture->frames[caller].place, frame_host(capture, frame),
		    own->total);

	guint mark = walk->open->len;

	if (own->self)
		cross_frame(walk, frame, own->end_place, 0, own->self);
	leave(walk, mark);
}

struct annotation_costs annotation_costs_split(const struct profile *profile, uint32_t function,
					       const uint64_t *instruction_starts)
{
	struct annotation_costs costs = { .lines = table_new(),
					  .instructions = table_new(),
					  .hosts = table_new() };
	g_autofree struct walk_node *nodes = link_nodes(profile);
	g_autoptr(GPtrArray) open = g_ptr_array_new();
	struct walk walk = { profile->capture, function, instruction_starts, &costs, nodes, open };

	for (uint32_t node = 0; node || nodes[0].first_child;) {
		uint32_t child = nodes[node].first_child;

		if (child) {
			nodes[node].first_child = nodes[child].next_sibling;
			descend(&walk, child);
		} else {
			leave(&walk, nodes[node].open_mark);
		}
		node = child ?: profile->capture->nodes[node].parent;
	}
	return costs;
}

void annotation_costs_clear(struct annotation_costs *costs)
{
	g_clear_pointer(&costs->whole.callees, g_hash_table_unref);
	g_hash_table_unref(costs->lines);
	g_hash_table_unref(costs->instructions);
	g_hash_table_unref(costs->hosts);
}
