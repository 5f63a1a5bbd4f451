#include "collector/analysis/timeline_sums.h"

#include <math.h>

#include "collector/analysis/lengths.h"
#include "collector/analysis/timeline.h"
#include "collector/base/pairs.h"

struct row {
	struct item_sum sum; /* first, since the result points to it */
	struct lengths lengths;
	/* By thread, of struct part: re-entered zones whose outer zone has not come. Or NULL. */
	GHashTable *reentered;
};

struct part {
	uint64_t start_ns;
	int64_t length_ns;
};

struct pass {
	const struct selection *selection;
	struct timeline_sums *sums;
	struct row **zones; /* by tag */
	GHashTable *others;
	/* With a window, by thread and then by depth: its part of the zones since their parent's
	 * start. */
	GArray **inner_ns;
};

static guint hash_sum(const void *key)
{
	const struct item_sum *sum = key;

	return HASH_OF(g_direct_hash(sum->name), g_direct_hash(sum->track), sum->process,
		       sum->kind);
}

/* A tag's text is in the capture once, so its address will do. */
static gboolean equal_sums(const void *left, const void *right)
{
	const struct item_sum *a = left, *b = right;

	return a->kind == b->kind && a->track == b->track && a->process == b->process &&
	       a->name == b->name;
}

static struct row *find_row(struct pass *pass, const struct capture_item *item)
{
	const struct capture *capture = pass->selection->capture;
	struct item_sum key = {
		.kind = item->kind,
		.name = item_name(capture, item),
		.track = item->kind == ITEM_TRACK ? capture->tags[item->track].text : NULL,
		.process = item->kind == ITEM_COUNTER ? thread_process(capture, item->thread) : 0,
		.lowest = NAN,
		.highest = NAN,
	};
	struct row *row = g_hash_table_lookup(pass->others, &key);

	if (!row) {
		row = g_new0(struct row, 1);
		row->sum = key;
		g_hash_table_add(pass->others, row);
		g_ptr_array_add(pass->sums->by_kind[item->kind], row);
	}
	return row;
}

static int64_t length_in_window(const struct selection *selection, const struct capture_item *item)
{
	bool is_open_ended = selection->exact_to_ns == selection->duration_ns;

	return length_between(MAX(item->start_ns, selection->exact_from_ns),
			      is_open_ended ? item->end_ns :
					      MIN(item->end_ns, selection->exact_to_ns));
}

static inline void add_length(struct row *row, const struct capture_item *item, int64_t total_ns)
{
	struct item_sum *sum = &row->sum;

	if (!sum->count++ || item_whole_ns(item) > item_whole_ns(&sum->worst))
		sum->worst = *item;
	cost_add(&sum->total_ns, total_ns);
	cost_add(&sum->whole_ns, item_whole_ns(item));
	sum->unfinished += !!(item->flags & ITEM_UNFINISHED);
	sum->unaligned += !!(item->flags & ITEM_UNALIGNED);
	lengths_add(&row->lengths, (uint64_t)item_whole_ns(item));
}

/* The outer zone of a name may be missing or not selected, so an inner one counts until it comes.
 */
static void take_back_reentered(struct row *row, const struct capture_item *item, int64_t length_ns)
{
	if (!row->reentered)
		row->reentered =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	void *thread = GUINT_TO_POINTER(item->thread);
	GArray *parts = g_hash_table_lookup(row->reentered, thread);

	if (!parts) {
		parts = g_array_new(FALSE, FALSE, sizeof(struct part));
		g_hash_table_insert(row->reentered, thread, parts);
	}
	for (; parts->len; parts->len--) {
		struct part inner = g_array_index(parts, struct part, parts->len - 1);

		if (inner.start_ns < item->start_ns)
			break;
		row->sum.total_ns = cost_difference(row->sum.total_ns, inner.length_ns);
	}
	if (item->flags & ITEM_REENTERED)
		g_array_append_vals(parts, &(struct part){ item->start_ns, length_ns }, 1);
}

/* The window's part of the zones just inside this one. */
static int64_t take_inner(struct pass *pass, const struct capture_item *item, int64_t length_ns)
{
	GArray **by_depth = &pass->inner_ns[item->thread];

	if (!*by_depth)
		*by_depth = g_array_new(FALSE, TRUE, sizeof(int64_t));
	if ((*by_depth)->len < item->depth + 2)
		g_array_set_size(*by_depth, item->depth + 2);

	int64_t *level = &g_array_index(*by_depth, int64_t, item->depth), inner_ns = level[1];

	level[1] = 0;
	cost_add(level, length_ns);
	return length_ns == item_length_ns(item) ? (int64_t)item->inner_ns :
						   MIN(inner_ns, length_ns);
}

static void add_zone(struct pass *pass, const struct capture_item *item)
{
	int64_t length_ns =
		pass->inner_ns ? length_in_window(pass->selection, item) : item_length_ns(item);
	int64_t inner_ns =
		pass->inner_ns ? take_inner(pass, item, length_ns) : (int64_t)item->inner_ns;

	if (!pass->selection->scopes[item->scope])
		return;
	if (!pass->zones[item->name])
		pass->zones[item->name] = find_row(pass, item);

	struct row *row = pass->zones[item->name];

	add_length(row, item, length_ns);
	cost_add(&row->sum.self_ns, cost_difference(length_ns, inner_ns));
	if (item->flags & ITEM_HAS_VALUE) {
		row->sum.values++;
		cost_add(&row->sum.value_sum, item->value);
	}
	if (row->reentered || item->flags & ITEM_REENTERED)
		take_back_reentered(row, item, length_ns);
}

static void add_other(struct pass *pass, struct capture_item *item)
{
	struct row *row = find_row(pass, item);
	struct item_sum *sum = &row->sum;

	switch (item->kind) {
	case ITEM_COUNTER:
		sum->count += !item_is_carried_over(item);
		if (item_outdoes(ITEM_COUNTER, item, &sum->worst))
			sum->worst = *item;
		sum->lowest = fmin(sum->lowest, item->level);
		sum->highest = fmax(sum->highest, item->level);
		break;
	case ITEM_FLOW:
		sum->begun += !!(item->flags & ITEM_FIRST);
		if (item_stretch_flow(item))
			add_length(row, item, length_in_window(pass->selection, item));
		break;
	default:
		add_length(row, item, length_in_window(pass->selection, item));
	}
}

bool tally_is_selected(const struct selection *selection, const struct capture_tally *tally)
{
	return tally->kind < ITEM_KINDS && tally->kind != ITEM_MARKER &&
	       (selection->threads[tally->thread] ||
		(tally->origin && selection->threads[tally->origin])) &&
	       selection->scopes[tally->scope] && tally->start_ns >= selection->exact_from_ns &&
	       (tally->end_ns <= selection->exact_to_ns ||
		selection->exact_to_ns == selection->duration_ns);
}

static void add_tally(struct pass *pass, const struct capture_tally *tally)
{
	struct capture_item worst = tally->worst;

	worst.kind = tally->kind;
	worst.thread = tally->thread;
	worst.name = tally->name;
	worst.track = tally->track;
	worst.text = *worst.text ? worst.text : NULL;

	struct row *row = find_row(pass, &worst);
	struct item_sum *sum = &row->sum;

	if (tally->kind == ITEM_ZONE)
		pass->zones[tally->name] = row;
	if (tally->count && (!sum->count || item_outdoes(tally->kind, &worst, &sum->worst)))
		sum->worst = worst;
	cost_add(&sum->count, (int64_t)tally->count);
	cost_add(&sum->tallied, (int64_t)tally->count);
	cost_add(&sum->begun, (int64_t)tally->begun);
	cost_add(&sum->unfinished, (int64_t)tally->unfinished);
	cost_add(&sum->unaligned, (int64_t)tally->unaligned);
	cost_add(&sum->total_ns, tally->is_reentered ? 0 : (int64_t)tally->total_ns);
	cost_add(&sum->self_ns, (int64_t)tally->self_ns);
	cost_add(&sum->whole_ns, (int64_t)tally->whole_ns);
	cost_add(&sum->values, (int64_t)tally->values);
	cost_add(&sum->value_sum, tally->value_sum);
	sum->lowest = fmin(sum->lowest, tally->lowest);
	sum->highest = fmax(sum->highest, tally->highest);
}

/* A counter enters a window at the level that it was last given. */
static void add_earlier_level(const struct capture_item *item, void *pass)
{
	struct item_sum *sum = &find_row(pass, item)->sum;

	if (item_outdoes(ITEM_COUNTER, item, &sum->worst)) {
		sum->worst = *item;
		sum->lowest = sum->highest = item->level;
	}
}

static void add_items(struct pass *pass)
{
	const struct selection *selection = pass->selection;
	g_autofree bool *all_scopes = g_new(bool, selection->capture->scope_count);
	/* A zone that is not selected still ends those inside it. */
	struct selection wider = *selection;
	struct timeline timeline;
	struct capture_item item;

	wider.scopes = memset(all_scopes, true, selection->capture->scope_count);
	timeline_begin(&timeline, &wider, TIMELINE_ALL & ~(1u << ITEM_MARKER));
	while (timeline_next(&timeline, &item))
		if (item.kind == ITEM_ZONE)
			add_zone(pass, &item);
		else if (selection->scopes[item.scope])
			add_other(pass, &item);
}

/* A name is in a scope once, so no cost counts twice for it. */
static void add_costs(struct pass *pass, const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct costs *costs =
		g_memdup2(profile->by_scope, capture->scope_count * sizeof(*costs));
	const GPtrArray *zones = pass->sums->by_kind[ITEM_ZONE];

	for (guint i = 0; i < zones->len; i++)
		((struct item_sum *)zones->pdata[i])->inside = g_new0(struct costs, 1);
	for (uint32_t i = capture->scope_count - 1; i; i--) {
		struct row *row = pass->zones[capture->scopes[i].name];

		costs_add(&costs[capture->scopes[i].parent], &costs[i]);
		if (row)
			costs_add(row->sum.inside, &costs[i]);
	}
}

static int compare_sums(const void *left, const void *right)
{
	const struct item_sum *a = *(struct item_sum *const *)left;
	const struct item_sum *b = *(struct item_sum *const *)right;

	return cost_order(a->total_ns, b->total_ns) ?: strcmp(a->name, b->name);
}

static void finish_row(void *data, G_GNUC_UNUSED void *unused)
{
	struct row *row = data;

	/* Tallies of re-entered zones add to the self time alone, and their outer one may be
	 * missing. */
	row->sum.total_ns = MAX(row->sum.total_ns, row->sum.self_ns);
	row->sum.median_ns = (int64_t)lengths_percentile(&row->lengths, 50);
	row->sum.p99_ns = (int64_t)lengths_percentile(&row->lengths, 99);
	lengths_clear(&row->lengths);
	g_clear_pointer(&row->reentered, g_hash_table_unref);
}

static void free_sum(void *sum)
{
	g_free(((struct item_sum *)sum)->inside);
	g_free(sum);
}

static struct timeline_sums *add_up(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct row **zones = g_new0(struct row *, capture->tag_count);
	g_autofree GArray **inner_ns = filter_has_window(profile->selection->filter) ?
					       g_new0(GArray *, capture->thread_count) :
					       NULL;
	g_autoptr(GHashTable) others = g_hash_table_new(hash_sum, equal_sums);
	struct pass pass = { profile->selection, g_new(struct timeline_sums, 1), zones, others,
			     inner_ns };

	for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++)
		pass.sums->by_kind[kind] = g_ptr_array_new_with_free_func(free_sum);
	timeline_earlier_levels(profile->selection, add_earlier_level, &pass);
	add_items(&pass);
	for (uint32_t i = 1; i < capture->tally_count; i++)
		if (tally_is_selected(profile->selection, &capture->tallies[i]))
			add_tally(&pass, &capture->tallies[i]);
	add_costs(&pass, profile);
	for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++) {
		g_ptr_array_foreach(pass.sums->by_kind[kind], finish_row, NULL);
		g_ptr_array_sort(pass.sums->by_kind[kind], compare_sums);
	}
	for (uint32_t i = 0; inner_ns && i < capture->thread_count; i++)
		g_clear_pointer(&inner_ns[i], g_array_unref);
	return pass.sums;
}

const struct timeline_sums *timeline_sums_of(const struct profile *profile)
{
	struct timeline_sums **kept = (struct timeline_sums **)&profile->timeline_sums;

	if (g_once_init_enter(kept))
		g_once_init_leave(kept, add_up(profile));
	return *kept;
}

void timeline_sums_free(struct timeline_sums *sums)
{
	for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++)
		g_ptr_array_unref(sums->by_kind[kind]);
	g_free(sums);
}
