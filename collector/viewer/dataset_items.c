/* Zones, markers and the rest of what the program put on the timeline. */
#include <inttypes.h>

#include "collector/analysis/timeline.h"
#include "collector/analysis/timeline_sums.h"
#include "collector/base/pairs.h"
#include "collector/viewer/dataset.h"

struct shape {
	uint32_t kind, flags, thread, origin, name, track, scope, depth;
};

static guint shape_hash(const void *key)
{
	const struct shape *shape = key;

	return HASH_OF(shape->thread, shape->origin, shape->scope, shape->name, shape->track,
		       shape->depth);
}

static gboolean shape_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct shape)) == 0;
}

static uint32_t shape_of(const struct capture_item *item, GHashTable *numbers,
			 struct pack_table *table)
{
	struct shape shape = { item->kind, item->flags, item->thread, item->origin,
			       item->name, item->track, item->scope,  item->depth };
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, &shape));

	if (!number) {
		PACK(table, shape.kind, shape.flags, shape.thread, shape.origin, shape.name,
		     shape.track, shape.scope, shape.depth);
		number = pack_row_count(table);
		g_hash_table_insert(numbers, g_memdup2(&shape, sizeof(shape)),
				    GUINT_TO_POINTER(number));
	}
	return number - 1;
}

/* Values are text, since the page's numbers have only 53 bits. */
static void add_details(struct pack_table *table, const struct capture_item *item, uint32_t index)
{
	char value[G_ASCII_DTOSTR_BUF_SIZE] = "";

	if (item->kind == ITEM_COUNTER)
		g_ascii_dtostr(value, sizeof(value), item->level);
	else if (item->kind == ITEM_FLOW || item->kind == ITEM_SPAN)
		g_snprintf(value, sizeof(value), "%" PRIu64, item->id);
	else if (item->flags & ITEM_HAS_VALUE)
		g_snprintf(value, sizeof(value), "%" PRId64, item->value);
	if (!*value && !item->text && !item->age_ns)
		return;
	PACK(table, index, item->age_ns);
	pack_text(table, item->text);
	pack_text(table, value);
}

static void add_names(struct dataset *set)
{
	const struct capture *capture = set->capture;
	g_autoptr(pack_table) tags = pack_table_begin(set->pack, "tags", "$text");
	g_autoptr(pack_table) scopes = pack_table_begin(set->pack, "scopes", "name parent");

	for (uint32_t i = 0; i < capture->tag_count; i++)
		pack_text(tags, capture->tags[i].text);
	for (uint32_t i = 0; i < capture->scope_count; i++)
		PACK(scopes, capture->scopes[i].name, capture->scopes[i].parent);
}

static void add_levels(struct pack_table *table, uint32_t shape, const struct capture_tally *tally)
{
	PACK(table, shape, tally->start_ns, tally->worst.end_ns, tally->count);
	pack_real(table, tally->lowest);
	pack_real(table, tally->highest);
	pack_real(table, tally->worst.level);
}

/* `latest` has an item for each thread and name. */
static void keep_latest(const struct capture_item *item, void *latest)
{
	struct shape key = { .thread = item->thread, .name = item->name };
	struct capture_item *known = g_hash_table_lookup(latest, &key);

	if (!known)
		g_hash_table_insert(latest, g_memdup2(&key, sizeof(key)),
				    g_memdup2(item, sizeof(*item)));
	else if (item_outdoes(ITEM_COUNTER, item, known))
		*known = *item;
}

static void add_earlier_levels(struct dataset *set, GHashTable *numbers, struct pack_table *shapes,
			       struct pack_table *levels)
{
	g_autoptr(GHashTable) latest =
		g_hash_table_new_full(shape_hash, shape_equal, g_free, g_free);
	GHashTableIter iterator;

	timeline_earlier_levels(set->profile->selection, keep_latest, latest);
	g_hash_table_iter_init(&iterator, latest);
	for (const struct capture_item *item;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&item);)
		add_levels(levels, shape_of(item, numbers, shapes),
			   &(struct capture_tally){ .worst = *item });
}

static void add_tallies(struct dataset *set, GHashTable *numbers, struct pack_table *shapes)
{
	g_autoptr(pack_table) table =
		pack_table_begin(set->pack, "tallies", "shape start end count total self worst");
	g_autoptr(pack_table) levels = pack_table_begin(
		set->pack, "levels", "shape start end count $lowest $highest $last");

	add_earlier_levels(set, numbers, shapes, levels);
	for (uint32_t i = 1; i < set->capture->tally_count; i++) {
		const struct capture_tally *tally = &set->capture->tallies[i];
		struct capture_item like = { .kind = tally->kind,
					     .thread = tally->thread,
					     .origin = tally->origin,
					     .name = tally->name,
					     .track = tally->track,
					     .scope = tally->scope };

		if (!tally->count || !tally_is_selected(set->profile->selection, tally))
			continue;
		if (tally->kind == ITEM_COUNTER)
			add_levels(levels, shape_of(&like, numbers, shapes), tally);
		else
			PACK(table, shape_of(&like, numbers, shapes), tally->start_ns,
			     tally->end_ns, tally->count, tally->is_reentered ? 0 : tally->total_ns,
			     tally->self_ns, item_whole_ns(&tally->worst));
	}
}

void dataset_add_items(struct dataset *set)
{
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(shape_hash, shape_equal, g_free, NULL);
	g_autoptr(pack_table) shapes = pack_table_begin(
		set->pack, "shapes", "kind flags thread origin name track scope depth");
	g_autoptr(pack_table) items = pack_table_begin(set->pack, "items", "shape +end span inner");
	g_autoptr(pack_table) details =
		pack_table_begin(set->pack, "itemDetails", "+item age $text $value");
	struct timeline timeline;
	struct capture_item item;

	add_names(set);
	add_tallies(set, numbers, shapes);
	timeline_begin(&timeline, set->profile->selection, TIMELINE_ALL);
	while (timeline_next(&timeline, &item)) {
		add_details(details, &item, pack_row_count(items));
		PACK(items, shape_of(&item, numbers, shapes), item.end_ns,
		     length_between(item.start_ns, item.end_ns), item.inner_ns);
	}
}
