#include "collector/export/lanes.h"

#include <inttypes.h>

#include "collector/base/pairs.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/report/labels.h"

enum { FIRST_MADE_UP_ID = 1000000000 };
/* How many lanes one track gets for spans that overlap. */
enum { MAX_ROWS = 16 };

struct sorter {
	const struct profile *profile;
	GPtrArray *lanes;
	struct lane **of_threads; /* by last entry */
	GHashTable *rows[2];	  /* of frames and of tracks: from a process and a tag to lanes */
};

static void lane_free(void *data)
{
	struct lane *lane = data;

	item_list_clear(&lane->slices);
	item_list_clear(&lane->others);
	g_free(lane->name);
	g_free(lane->process_name);
	g_free(lane);
}

static struct lane *add_lane(const struct sorter *sorter, uint32_t process, uint32_t thread,
			     const char *name)
{
	struct lane *lane = g_new0(struct lane, 1);

	lane->process = process;
	lane->thread = thread;
	lane->name = g_strdup(name);
	lane->process_name =
		process ? label_program(selection_command(sorter->profile->selection, process)) :
			  g_strdup("Whole run");
	g_ptr_array_add(sorter->lanes, lane);
	return lane;
}

static void add_threads(const struct sorter *sorter)
{
	const struct capture *capture = sorter->profile->capture;

	sorter->of_threads[0] = add_lane(sorter, 0, 0, "Whole run");
	for (uint32_t i = 1; i < capture->thread_count; i++) {
		if (sorter->profile->selection->last_threads[i] != i)
			continue;

		const struct capture_thread *thread = &capture->threads[i];
		g_autofree char *title = title_of_thread(capture, i);

		sorter->of_threads[i] =
			add_lane(sorter, thread_process(capture, i), i,
				 thread->tid && *thread->name ? thread->name : title);
	}
}

/* The first lane of the item's track or frames that is free at its time, or else the last. */
static struct lane *row_for(const struct sorter *sorter, uint32_t process,
			    const struct capture_item *item)
{
	bool is_track = item->kind == ITEM_TRACK;
	uint32_t tag = is_track ? item->track : item->name;
	GPtrArray *rows = g_hash_table_lookup(sorter->rows[is_track], pairs_key(process, tag));

	if (!rows) {
		rows = g_ptr_array_new();
		g_hash_table_insert(sorter->rows[is_track], pairs_key(process, tag), rows);
	}
	for (guint i = 0; i < rows->len; i++)
		if (((struct lane *)rows->pdata[i])->busy_until_ns <= item->start_ns ||
		    i + 1 == MAX_ROWS)
			return rows->pdata[i];

	g_autoptr(GString) name = g_string_new(is_track ? "track " : "frames ");

	g_string_append(name, sorter->profile->capture->tags[tag].text);
	if (rows->len)
		g_string_append_printf(name, " (row %u)", rows->len + 1);
	g_ptr_array_add(rows, add_lane(sorter, process, 0, name->str));
	return rows->pdata[rows->len - 1];
}

static void add_item(const struct sorter *sorter, struct capture_item *item)
{
	const struct selection *selection = sorter->profile->selection;
	uint32_t thread = selection->last_threads[item->thread];
	uint32_t origin = selection->last_threads[item->origin];

	if (item->flags & ITEM_UNALIGNED)
		return;
	if (item->kind == ITEM_FLOW) {
		if (!thread || selection_clamp(selection, item->end_ns) != item->end_ns)
			return;
		if (!origin || item->start_ns < selection->exact_from_ns)
			item->flags |= ITEM_FIRST;
		item->start_ns = item->end_ns;
	}
	item->start_ns = selection_clamp(selection,
					 item->kind == ITEM_MARKER ? item->end_ns : item->start_ns);
	item->end_ns = MAX(selection_clamp(selection, item->end_ns), item->start_ns);

	/* A span is shown where it began. */
	struct lane *lane = sorter->of_threads[item->kind == ITEM_SPAN && origin ? origin :
					       thread				 ?:
										   origin];
	bool nests = item->kind == ITEM_ZONE;

	if (item->kind == ITEM_FRAME || item->kind == ITEM_TRACK) {
		lane = row_for(sorter, lane->process, item);
		nests = lane->busy_until_ns <= item->start_ns;
		lane->busy_until_ns = nests ? item->end_ns : lane->busy_until_ns;
	}
	item_list_add(nests ? &lane->slices : &lane->others, item);
}

static void add_pauses(const struct selection *selection, struct lane *whole_run)
{
	for (uint32_t i = 1; i < selection->capture->pause_count; i++) {
		const struct capture_pause *pause = &selection->capture->pauses[i];
		struct capture_item item = { .kind = ITEM_MARKER,
					     .text = "recording paused",
					     .start_ns =
						     selection_clamp(selection, pause->start_ns),
					     .end_ns = selection_clamp(selection, pause->end_ns) };

		if (item_is_pause(&item))
			item_list_add(&whole_run->others, &item);
	}
}

static int rank_in_process(const struct capture *capture, const struct lane *lane)
{
	const struct capture_thread *thread = &capture->threads[lane->thread];

	return !lane->thread ? 2 : thread->is_main ? 0 : thread->tid ? 1 : 3;
}

static int compare_lanes(const void *left, const void *right, void *capture)
{
	const struct lane *a = *(struct lane *const *)left, *b = *(struct lane *const *)right;

	return cost_order(b->process - 1, a->process - 1) ?:
		       rank_in_process(capture, a) - rank_in_process(capture, b);
}

/* `id`, unless it is 0 or is taken: ids are used again in a long run, and by merged runs. */
static uint32_t claim_id(GHashTable *taken, uint32_t id)
{
	for (uint32_t spare = FIRST_MADE_UP_ID + g_hash_table_size(taken);
	     !id || !g_hash_table_add(taken, GUINT_TO_POINTER(id)); spare++)
		id = spare;
	return id;
}

static void number_lanes(const struct capture *capture, GPtrArray *lanes)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < lanes->len; i++) {
		struct lane *lane = lanes->pdata[i], *previous = i ? lanes->pdata[i - 1] : NULL;

		lane->is_first = !previous || previous->process != lane->process;
		lane->pid = lane->is_first ? claim_id(pids, capture->processes[lane->process].pid) :
					     previous->pid;
		lane->tid = claim_id(tids, capture->threads[lane->thread].tid);
	}
}

GPtrArray *lanes_new(const struct profile *profile, uint32_t kinds)
{
	g_autofree struct lane **of_threads = g_new0(struct lane *, profile->capture->thread_count);
	struct sorter sorter = { profile, g_ptr_array_new_with_free_func(lane_free),
				 .of_threads = of_threads };
	struct timeline timeline;
	struct capture_item item;

	for (size_t i = 0; i < G_N_ELEMENTS(sorter.rows); i++)
		sorter.rows[i] = g_hash_table_new_full(pairs_hash, NULL, NULL,
						       (GDestroyNotify)g_ptr_array_unref);
	add_threads(&sorter);
	if (kinds & 1U << ITEM_MARKER)
		add_pauses(profile->selection, of_threads[0]);
	timeline_begin(&timeline, profile->selection, kinds);
	while (timeline_next(&timeline, &item))
		add_item(&sorter, &item);
	for (uint32_t i = 0; i < profile->capture->thread_count; i++)
		if (of_threads[i])
			item_list_order_by_start(&of_threads[i]->slices);
	g_ptr_array_sort_with_data(sorter.lanes, compare_lanes, (void *)profile->capture);
	number_lanes(profile->capture, sorter.lanes);
	for (size_t i = 0; i < G_N_ELEMENTS(sorter.rows); i++)
		g_hash_table_unref(sorter.rows[i]);
	return sorter.lanes;
}

const char *item_kind_name(enum item_kind kind)
{
	static const char *const names[ITEM_KINDS] = {
		[ITEM_ZONE] = "zone",	[ITEM_MARKER] = "marker", [ITEM_COUNTER] = "counter",
		[ITEM_FRAME] = "frame", [ITEM_FLOW] = "flow",	  [ITEM_SPAN] = "span",
		[ITEM_TRACK] = "track",
	};

	return names[kind];
}

void item_put_details(FILE *out, const struct capture_item *item, size_t count)
{
	if (item->text) {
		put(out, comma(count++));
		put_json(out, "\"text\":", item->text);
	}
	if (item->flags & ITEM_HAS_VALUE) {
		put(out, comma(count++));
		put_integer(out, "\"value\":", item->value);
	}
	/* As text, since a JSON number keeps only 53 bits. */
	if (item->kind == ITEM_FLOW || item->kind == ITEM_SPAN)
		fprintf(out, "%s\"id\":\"%" PRIu64 "\"", comma(count++), item->id);
	if (item->flags & ITEM_UNFINISHED)
		fprintf(out, "%s\"ended\":\"never\"", comma(count));
}
