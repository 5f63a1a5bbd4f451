#include "collector/analysis/gate/test_peaks.h"

#include "collector/base/order.h"

/* Of all blocks, which say when the peak is, and of the selected ones, which are its figure. */
struct height {
	int64_t all, selected;
};

/* One start of a test. */
struct group {
	struct test *test;
	struct height level, peak;
	int64_t possible;
	/* In the present slice, or snapshot. */
	struct height at_tree_peak;
	int64_t of_busy; /* what its programs with any change hold at the end */
	GArray *steps;	 /* of struct step */
};

struct member {
	struct group *group; /* NULL unless its test has several programs */
	uint64_t end_ns;
	struct height bytes, net, net_at_tree_peak;
	bool is_counted;
};

struct step {
	uint64_t ns;
	int64_t bytes;
};

struct pass {
	const struct profile *profile;
	struct member *members; /* by image */
	GHashTable *groups;	/* by struct test_start */
	GPtrArray *busy;	/* the groups that have steps */
	int64_t tree_bytes;
};

static void group_free(void *data)
{
	g_array_unref(((struct group *)data)->steps);
	g_free(data);
}

static void height_add(struct height *sum, struct height more)
{
	cost_add(&sum->all, more.all);
	cost_add(&sum->selected, more.selected);
}

static struct height height_negated(struct height height)
{
	return (struct height){ cost_difference(0, height.all),
				cost_difference(0, height.selected) };
}

static void find_members(struct pass *pass, const struct test_list *list)
{
	const struct capture *capture = pass->profile->capture;
	g_autofree uint64_t *execs = g_new0(uint64_t, capture->process_count);

	for (uint32_t i = capture->image_count - 1; i > 0; i--) {
		const struct capture_image *image = &capture->images[i];
		const struct capture_process *process = &capture->processes[image->process];
		struct test_start *start = list->by_image[i];
		struct member *member = &pass->members[i];

		member->end_ns = execs[image->process] ?: process->end_ns ?: UINT64_MAX;
		execs[image->process] = image->start_ns;
		if (!start || start->program_count < 2 ||
		    (member->group = g_hash_table_lookup(pass->groups, start)))
			continue;
		member->group = g_new0(struct group, 1);
		member->group->test = start->test;
		member->group->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
		g_hash_table_insert(pass->groups, start, member->group);
	}
}

/* The program may have held so much at any time of its life. */
static void add_steps(struct pass *pass, uint32_t image, int64_t bytes)
{
	const struct member *member = &pass->members[image];
	uint64_t start_ns = pass->profile->capture->images[image].start_ns;
	struct step steps[] = { { start_ns, bytes },
				{ MAX(member->end_ns, start_ns + 1), cost_difference(0, bytes) } };

	if (!member->group->steps->len)
		g_ptr_array_add(pass->busy, member->group);
	g_array_append_vals(member->group->steps, steps, G_N_ELEMENTS(steps));
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return ORDER(a->ns, b->ns) ?: cost_order(b->bytes, a->bytes);
}

static int64_t take_highest_step(struct group *group)
{
	int64_t level = 0, highest = 0;

	g_array_sort(group->steps, compare_steps);
	for (guint i = 0; i < group->steps->len; i++) {
		cost_add(&level, g_array_index(group->steps, struct step, i).bytes);
		highest = MAX(highest, level);
	}
	g_array_set_size(group->steps, 0);
	return highest;
}

/* A function's or a zone's part of a peak has no upper bound but at a known instant. */
static void raise_test(const struct pass *pass, struct test *test, enum metric metric,
		       int64_t known, int64_t possible)
{
	const struct filter *filter = pass->profile->selection->filter;

	test->highest.of[metric] = MAX(test->highest.of[metric], known);
	if (!filter->threads && !filter->focus && !filter->ignore && !filter->zones)
		test->highest_possible.of[metric] =
			MAX(test->highest_possible.of[metric], possible);
}

static void add_rows(struct pass *pass, const struct capture_slice *slice)
{
	const struct capture *capture = pass->profile->capture;
	struct capture_rows rows = capture_rows_begin(slice);

	for (struct capture_heap_row row; capture_rows_next(&rows, &row);) {
		struct member *member = &pass->members[account_image(capture, row.account)];
		bool is_selected = selection_has_account(pass->profile->selection,
							 capture->accounts[row.account]);
		int64_t net = row_net_bytes(&row), to_peak = row.net_at_tree_peak;

		height_add(&member->net, (struct height){ net, is_selected ? net : 0 });
		height_add(&member->net_at_tree_peak,
			   (struct height){ to_peak, is_selected ? to_peak : 0 });
	}
}

/* Moves an image on to the end of the slice. Returns what it had in the tree's heap before. */
static int64_t move_member(struct pass *pass, const struct capture_heap_image *entry)
{
	struct member *member = &pass->members[entry->image];
	struct group *group = member->group;
	struct height none = { 0 }, before = member->is_counted ? member->bytes : none;
	struct height at_peak = member->bytes;

	height_add(&at_peak, member->net_at_tree_peak);
	height_add(&member->bytes, member->net);
	member->net = member->net_at_tree_peak = none;
	member->is_counted = entry->counted_at_end;
	if (!group)
		return before.all;
	if (!group->steps->len) {
		group->at_tree_peak = group->level;
		group->of_busy = 0;
	}
	add_steps(pass, entry->image, (int64_t)MIN(entry->peak_bytes, INT64_MAX));
	height_add(&group->at_tree_peak, height_negated(before));
	height_add(&group->at_tree_peak, entry->counted_at_peak ? at_peak : none);
	height_add(&group->level, height_negated(before));
	height_add(&group->level, member->is_counted ? member->bytes : none);
	cost_add(&group->of_busy, member->is_counted ? member->bytes.all : 0);
	return before.all;
}

static void note_height(struct group *group, struct height height)
{
	if (height.all > group->peak.all)
		group->peak = height;
}

static void add_slice(struct pass *pass, const struct capture_slice *slice, bool is_in_window)
{
	int64_t still = pass->tree_bytes; /* in the programs that had no change */

	add_rows(pass, slice);
	for (uint32_t i = 0; i < slice->image_count; i++)
		still = cost_difference(still, move_member(pass, &slice->images[i]));
	pass->tree_bytes = (int64_t)slice->end_bytes;
	for (guint i = 0; i < pass->busy->len; i++) {
		struct group *group = pass->busy->pdata[i];
		int64_t own_still = cost_difference(group->level.all, group->of_busy);
		int64_t by_lives = take_highest_step(group);
		int64_t by_tree = cost_difference((int64_t)slice->peak_bytes, still);

		if (!is_in_window)
			continue;
		note_height(group, group->at_tree_peak);
		note_height(group, group->level);
		group->possible = MAX(group->possible, cost_sum(own_still, MIN(by_lives, by_tree)));
	}
	g_ptr_array_set_size(pass->busy, 0);
}

static void join_heaps(struct pass *pass)
{
	const struct selection *selection = pass->profile->selection;
	const struct capture_slice *slices = pass->profile->capture->slices;
	GHashTableIter iterator;
	void *value;

	for (uint32_t i = 0; i < selection->from.slice; i++)
		add_slice(pass, &slices[i], false);
	for (g_hash_table_iter_init(&iterator, pass->groups);
	     g_hash_table_iter_next(&iterator, NULL, &value);)
		note_height(value, ((struct group *)value)->level);
	for (uint32_t i = selection->from.slice; i < selection->to.slice; i++)
		add_slice(pass, &slices[i], true);
	for (g_hash_table_iter_init(&iterator, pass->groups);
	     g_hash_table_iter_next(&iterator, NULL, &value);) {
		struct group *group = value;

		raise_test(pass, group->test, METRIC_PEAK_BYTES, group->peak.selected,
			   group->possible);
	}
}

/* Mappings and pages are known of each program at its highest, and of the tree at its own. */
static void join_snapshots(struct pass *pass, enum metric metric)
{
	const struct profile *profile = pass->profile;
	const struct capture *capture = profile->capture;
	const struct capture_snapshot *snapshot = memory_view_of(profile, metric)->snapshot;

	for (uint32_t i = 1; i < capture->image_count; i++) {
		if (pass->members[i].group) {
			pass->members[i].group->at_tree_peak.selected = 0;
			add_steps(pass, i, profile->by_image[i].of[metric]);
		}
	}
	for (const struct capture_holding *holding = NULL;
	     snapshot && (holding = memory_next_holding(capture, snapshot, holding));) {
		struct group *group = pass->members[holding->image].group;

		if (group && memory_holding_is_cost(holding) &&
		    selection_has_account(profile->selection, capture->accounts[holding->account]))
			cost_add(&group->at_tree_peak.selected, (int64_t)holding->bytes);
	}
	for (guint i = 0; i < pass->busy->len; i++) {
		struct group *group = pass->busy->pdata[i];
		int64_t by_lives = take_highest_step(group);

		raise_test(pass, group->test, metric, group->at_tree_peak.selected,
			   snapshot ? MIN(by_lives, profile->total.of[metric]) : by_lives);
	}
	g_ptr_array_set_size(pass->busy, 0);
}

void test_peaks_join(const struct profile *profile, struct test_list *list)
{
	g_autofree struct member *members = g_new0(struct member, profile->capture->image_count);
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, group_free);
	g_autoptr(GPtrArray) busy = g_ptr_array_new();
	struct pass pass = { profile, members, groups, busy, 0 };

	find_members(&pass, list);
	if (!g_hash_table_size(groups))
		return;
	join_heaps(&pass);
	join_snapshots(&pass, METRIC_MAPPED_BYTES);
	join_snapshots(&pass, METRIC_RESIDENT_BYTES);
}
