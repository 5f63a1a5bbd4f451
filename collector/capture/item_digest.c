#include "collector/capture/item_digest.h"

#include <math.h>

#include "collector/base/pairs.h"
#include "collector/capture/items.h"

#define KEY_SIZE (offsetof(struct capture_tally, scope) + sizeof(uint32_t))

struct item_digest {
	const struct renumberer *renumberer;
	struct capture_writer *to;
	GHashTable *tallies; /* with the new file's threads, and texts of their own; or NULL */
	GHashTable *levels;  /* of struct capture_item, by process and name */
};

static guint hash_tally(const void *key)
{
	const struct capture_tally *tally = key;

	return HASH_OF(tally->kind, tally->thread, tally->origin, tally->name, tally->track,
		       tally->scope);
}

static gboolean equal_tallies(const void *left, const void *right)
{
	return !memcmp(left, right, KEY_SIZE);
}

static void free_tally(void *tally)
{
	g_free((char *)((struct capture_tally *)tally)->worst.text);
	g_free(tally);
}

struct item_digest *item_digest_new(const struct renumberer *renumberer, struct capture_writer *to,
				    bool keeps_tallies)
{
	struct item_digest digest = {
		renumberer, to,
		keeps_tallies ? g_hash_table_new_full(hash_tally, equal_tallies, free_tally, NULL) :
				NULL,
		g_hash_table_new_full(pairs_hash, NULL, NULL, g_free)
	};

	return g_memdup2(&digest, sizeof(digest));
}

void item_digest_free(struct item_digest *digest)
{
	g_clear_pointer(&digest->tallies, g_hash_table_unref);
	g_hash_table_unref(digest->levels);
	g_free(digest);
}

static uint32_t new_thread(const struct item_digest *digest, uint32_t thread)
{
	return digest->renumberer->map(digest->renumberer->context, CAPTURE_THREAD, thread);
}

void item_digest_add_tally(struct item_digest *digest, struct capture_tally tally)
{
	if (!digest->tallies)
		return;
	tally.thread = new_thread(digest, tally.thread);
	tally.origin = new_thread(digest, tally.origin);
	if (!tally.thread)
		return;

	struct capture_tally *sum = g_hash_table_lookup(digest->tallies, &tally);

	if (!sum) {
		tally.worst.text = g_strdup(tally.worst.text);
		g_hash_table_add(digest->tallies, g_memdup2(&tally, sizeof(tally)));
		return;
	}
	if (tally.count && (!sum->count || item_outdoes(tally.kind, &tally.worst, &sum->worst))) {
		g_free((char *)sum->worst.text);
		sum->worst = tally.worst;
		sum->worst.text = g_strdup(tally.worst.text);
	}
	sum->start_ns = MIN(sum->start_ns, tally.start_ns);
	sum->end_ns = MAX(sum->end_ns, tally.end_ns);
	sum->count += tally.count;
	sum->begun += tally.begun;
	sum->unfinished += tally.unfinished;
	sum->unaligned += tally.unaligned;
	sum->total_ns += tally.total_ns;
	sum->self_ns += tally.self_ns;
	sum->whole_ns += tally.whole_ns;
	sum->values += tally.values;
	if (__builtin_add_overflow(sum->value_sum, tally.value_sum, &sum->value_sum))
		sum->value_sum = tally.value_sum < 0 ? INT64_MIN : INT64_MAX;
	sum->lowest = fmin(sum->lowest, tally.lowest);
	sum->highest = fmax(sum->highest, tally.highest);
}

void item_digest_add(struct item_digest *digest, const struct capture_item *item)
{
	/* Their texts may all differ, so their sums would have no bound. */
	if (item->kind == ITEM_MARKER)
		return;

	struct capture_tally tally = {
		.kind = item->kind,
		.is_reentered = !!(item->flags & ITEM_REENTERED),
		.thread = item->thread,
		.origin = item->origin,
		.name = item->name,
		.track = item->track,
		.scope = item->scope,
		.start_ns = item->start_ns,
		.end_ns = item->end_ns,
		.begun = !!(item->flags & ITEM_FIRST),
		.unfinished = !!(item->flags & ITEM_UNFINISHED),
		.unaligned = !!(item->flags & ITEM_UNALIGNED),
		.values = !!(item->flags & ITEM_HAS_VALUE),
		.value_sum = item->value,
		.lowest = item->level,
		.highest = item->level,
		.worst = *item,
	};

	if (item->kind != ITEM_FLOW || item_stretch_flow(&tally.worst)) {
		tally.count = !item_is_carried_over(item);
		tally.total_ns = tally.worst.end_ns - tally.worst.start_ns;
		tally.whole_ns = (uint64_t)item_whole_ns(&tally.worst);
	}
	if (item->kind == ITEM_ZONE)
		tally.self_ns = tally.total_ns - MIN(item->inner_ns, tally.total_ns);
	item_digest_add_tally(digest, tally);
}

void item_digest_add_level(struct item_digest *digest, uint32_t process,
			   const struct capture_item *item)
{
	void *key = pairs_key(process, item->name);
	const struct capture_item *known = g_hash_table_lookup(digest->levels, key);

	if (known && known->end_ns > item->end_ns)
		return item_digest_add(digest, item);
	if (known)
		item_digest_add(digest, known);

	struct capture_item *level = g_memdup2(item, sizeof(*item));

	level->text = NULL;
	g_hash_table_insert(digest->levels, key, level);
}

void item_digest_write_level(struct item_digest *digest, uint32_t process, uint32_t name)
{
	void *key = pairs_key(process, name);
	const struct capture_item *known = g_hash_table_lookup(digest->levels, key);

	if (known) {
		renumber_write(digest->renumberer, digest->to, CAPTURE_ITEM, 0, known);
		g_hash_table_remove(digest->levels, key);
	}
}

void item_digest_write(struct item_digest *digest)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, digest->levels);
	for (void *item; g_hash_table_iter_next(&iterator, NULL, &item);)
		renumber_write(digest->renumberer, digest->to, CAPTURE_ITEM, 0, item);
	if (!digest->tallies)
		return;
	g_hash_table_iter_init(&iterator, digest->tallies);
	for (void *tally; g_hash_table_iter_next(&iterator, &tally, NULL);)
		capture_add_tally(digest->to, tally);
}
