/* The call trees, folded as the report folds them, and each account's place in them. */
#include "collector/analysis/function_tree.h"
#include "collector/viewer/dataset.h"

/* What the timeline draws a wait as. */
enum wait_class { CLASS_BLOCKED, CLASS_LOCK, CLASS_QUEUED, CLASS_FOLLOWING, CLASS_IDLE };

struct lines {
	struct dataset *set;
	struct pack_table *table;
	uint32_t *numbers; /* by place: its row, plus one */
};

static uint32_t line_of(struct lines *lines, uint32_t index, bool is_rest)
{
	const struct capture_place *place = &lines->set->capture->places[index];

	if (!lines->numbers[index]) {
		enum role role =
			index ? blame_role(lines->set->profile->blame, index) : ROLE_RUNTIME;

		dataset_pack_line(lines->set, lines->table, place->function, place->source,
				  place->line);
		pack_text(lines->table, is_rest		     ? "rest" :
					role == ROLE_KERNEL  ? "kernel" :
					role >= ROLE_RUNTIME ? "runtime" :
							       "program");
		lines->numbers[index] = pack_row_count(lines->table);
	}
	return lines->numbers[index] - 1;
}

/* Returns the leaves by account. Costs without a stack get a node for each kind. */
static uint32_t *add_tree(struct lines *lines, const char *name, const int64_t *wanted,
			  bool of_samples)
{
	const struct profile *profile = lines->set->profile;
	const struct capture *capture = profile->capture;
	g_autoptr(function_tree) tree = function_tree_of_costs(
		profile, wanted, of_samples, TREE_BY_LINE, !profile->query->keep_wrappers);
	g_autoptr(pack_table) table = pack_table_begin(lines->set->pack, name, "up line");
	uint32_t rests[CAPTURE_FRAME_KINDS] = { 0 };

	for (uint32_t i = 0; i < tree->node_count; i++)
		PACK(table, i - tree->nodes[i].parent, line_of(lines, tree->nodes[i].place, false));
	for (uint32_t i = 1; i < capture->account_count; i++) {
		uint32_t node = capture->accounts[i].node;
		enum capture_frame_kind kind = stack_kind(capture, node);

		if (!wanted[i] || kind == CAPTURE_FRAME_CODE)
			continue;
		if (!rests[kind]) {
			rests[kind] = pack_row_count(table);
			PACK(table, rests[kind], line_of(lines, node_place(capture, node), true));
		}
		tree->leaves[i] = rests[kind];
	}
	return g_steal_pointer(&tree->leaves);
}

static enum wait_class class_of(const struct judged_wait *wait)
{
	if (wait->role == WAIT_IS_IDLE)
		return CLASS_IDLE;
	if (wait->role == WAIT_IS_FOLLOWING)
		return CLASS_FOLLOWING;
	if (wait->kind == WAIT_QUEUED)
		return CLASS_QUEUED;
	return wait->kind >= WAIT_LOCK && wait->kind <= WAIT_INTERPRETER_LOCK ? CLASS_LOCK :
										CLASS_BLOCKED;
}

void dataset_add_stacks(struct dataset *set)
{
	const struct capture *capture = set->capture;
	g_autoptr(pack_table) table =
		pack_table_begin(set->pack, "lines", "function source line $origin");
	g_autofree uint32_t *numbers = g_new0(uint32_t, capture->place_count);
	struct lines lines = { set, table, numbers };
	g_autofree uint32_t *heap_leaves = add_tree(&lines, "heapTree", set->in_heap, false);
	g_autofree uint32_t *sample_leaves = add_tree(&lines, "sampleTree", set->in_samples, true);
	g_autoptr(pack_table) accounts = pack_table_begin(
		set->pack, "accounts", "thread +heapLeaf +sampleLeaf waitClass scope");

	for (uint32_t i = 0; i < capture->account_count; i++)
		PACK(accounts, capture->accounts[i].thread, heap_leaves[i], sample_leaves[i],
		     class_of(&set->profile->waits[i]), capture->accounts[i].scope);
}
