#include "collector/export/stack_walk.h"

#include "collector/export/notes.h"

/* Costs of no thread come after those of the process's threads. */
static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return cost_order(b->process, a->process)		?:
		       cost_order(b->thread - 1, a->thread - 1) ?:
								  cost_order(b->order, a->order);
}

static void merge_shares(GArray *shares)
{
	struct share *all = (struct share *)shares->data;
	guint count = 0;

	for (guint i = 0; i < shares->len; i++) {
		if (i + 1 < shares->len && compare_shares(&all[i], &all[i + 1]) == 0)
			cost_add(&all[i + 1].cost, all[i].cost);
		else if (all[i].cost > 0)
			all[count++] = all[i];
	}
	g_array_set_size(shares, count);
}

GArray *shares_of_metric(const struct stacks *stacks, enum metric metric,
			 const struct export_options *options, const uint32_t *orders)
{
	const struct capture *capture = stacks->profile->capture;
	const int64_t *costs = profile_by_account(stacks->profile, metric);
	const uint32_t *leaves = stacks_leaves(stacks, metric);
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(struct share));

	for (uint32_t i = 1; i < capture->account_count; i++) {
		if (!costs[i])
			continue;

		uint32_t thread =
			stacks->profile->selection->last_threads[capture->accounts[i].thread];
		struct share share = {
			.process = options->process_frames ? thread_process(capture, thread) : 0,
			.thread =
				options->thread_frames && capture->threads[thread].tid ? thread : 0,
			.order = orders ? orders[leaves[i]] : leaves[i],
			.leaf = leaves[i],
			.cost = costs[i],
		};

		g_array_append_val(shares, share);
	}
	g_array_sort(shares, compare_shares);
	merge_shares(shares);
	return shares;
}

static int compare_names(const void *left, const void *right, void *data)
{
	const struct function_tree *tree = data;

	return strcmp(place_name(tree->capture, tree->nodes[*(const uint32_t *)left].place),
		      place_name(tree->capture, tree->nodes[*(const uint32_t *)right].place));
}

uint32_t *orders_by_name(const struct function_tree *tree)
{
	const struct function_node *nodes = tree->nodes;
	uint32_t *orders = g_new0(uint32_t, tree->node_count);
	g_autofree uint32_t *descendants = g_new0(uint32_t, tree->node_count);
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t i = tree->node_count - 1; i > 0; i--)
		descendants[nodes[i].parent] += descendants[i] + 1;
	for (uint32_t i = 0; i < tree->node_count; i++) {
		uint32_t next = orders[i] + 1;

		g_array_set_size(children, 0);
		for (uint32_t child = nodes[i].first_child; child;
		     child = nodes[child].next_sibling)
			g_array_append_val(children, child);
		g_array_sort_with_data(children, compare_names, (void *)tree);
		for (guint j = 0; j < children->len; j++) {
			uint32_t child = g_array_index(children, uint32_t, j);

			orders[child] = next;
			next += descendants[child] + 1;
		}
	}
	return orders;
}

uint32_t frame_count(const struct capture *capture)
{
	return capture->place_count + capture->process_count + capture->thread_count;
}

char *frame_name(const struct profile *profile, uint32_t frame)
{
	const struct capture *capture = profile->capture;
	uint32_t owner = frame - capture->place_count;

	if (frame_is_place(capture, frame))
		return g_strdup(place_name(capture, frame));
	return owner < capture->process_count ?
		       title_of_process(profile, owner) :
		       title_of_thread(capture, owner - capture->process_count);
}

struct stack_walk stack_walk_begin(const struct stacks *stacks)
{
	return (struct stack_walk){
		.stacks = stacks,
		.frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.text = g_string_new(NULL),
		.ends = g_array_new(FALSE, FALSE, sizeof(gsize)),
		.spellings = g_new0(char *, frame_count(stacks->profile->capture)),
	};
}

void stack_walk_clear(struct stack_walk *walk)
{
	for (uint32_t i = 0; i < frame_count(walk->stacks->profile->capture); i++)
		g_free(walk->spellings[i]);
	g_free(walk->spellings);
	g_array_unref(walk->frames);
	g_array_unref(walk->nodes);
	g_array_unref(walk->ends);
	g_string_free(walk->text, TRUE);
}

static void change_owners(struct stack_walk *walk, struct share share)
{
	const struct capture *capture = walk->stacks->profile->capture;
	uint32_t process = capture->place_count + share.process;
	uint32_t thread = capture->place_count + capture->process_count + share.thread;

	walk->kept = share.process && share.process == walk->last.process;
	g_array_set_size(walk->frames, 0);
	g_array_set_size(walk->nodes, 0);
	if (share.process)
		g_array_append_val(walk->frames, process);
	if (share.thread)
		g_array_append_val(walk->frames, thread);
}

void stack_walk_move(struct stack_walk *walk, struct share share)
{
	const struct function_node *nodes = walk->stacks->tree->nodes;
	bool same_owners = share.process == walk->last.process && share.thread == walk->last.thread;

	if (!same_owners)
		change_owners(walk, share);
	walk->last = share;

	guint owners = walk->frames->len - walk->nodes->len, common = walk->nodes->len, added = 0;

	/* A parent's index is lower than its child's, so the higher of the two is not shared. */
	for (uint32_t node = share.leaf, old;
	     node != (old = common ? g_array_index(walk->nodes, uint32_t, common - 1) : 0);) {
		if (node > old) {
			node = nodes[node].parent;
			added++;
		} else {
			common--;
		}
	}
	if (same_owners)
		walk->kept = owners + common;
	g_array_set_size(walk->nodes, common + added);
	g_array_set_size(walk->frames, owners + common + added);
	for (uint32_t node = share.leaf; added--; node = nodes[node].parent) {
		g_array_index(walk->nodes, uint32_t, common + added) = node;
		g_array_index(walk->frames, uint32_t, owners + common + added) = nodes[node].place;
	}
}

const GString *stack_walk_text(struct stack_walk *walk, struct share share, char separator,
			       frame_speller *spell, void *data)
{
	stack_walk_move(walk, share);
	g_string_truncate(walk->text,
			  walk->kept ? g_array_index(walk->ends, gsize, walk->kept - 1) : 0);
	g_array_set_size(walk->ends, walk->frames->len);
	for (guint i = walk->kept; i < walk->frames->len; i++) {
		uint32_t frame = g_array_index(walk->frames, uint32_t, i);

		if (!walk->spellings[frame])
			walk->spellings[frame] = spell(frame, data);
		if (i)
			g_string_append_c(walk->text, separator);
		g_string_append(walk->text, walk->spellings[frame]);
		g_array_index(walk->ends, gsize, i) = walk->text->len;
	}
	return walk->text;
}
