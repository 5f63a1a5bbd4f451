#include "collector/capture/copy.h"

#include "collector/base/pairs.h"
#include "collector/capture/format.h"
#include "collector/capture/items.h"
#include "collector/capture/storage.h"

/* Batches stay in memory until a flush. */
enum { FLUSH_EVERY = 1 << 16 };

struct reference {
	enum capture_kind kind;
	uint32_t index;
};

struct copier {
	struct capture_writer *writer;
	GHashTable *shared_entries; /* from a kind and the encoded fields to an index */
	GHashTable *shared_nodes;   /* from a parent and a frame to an index */
	GString *encoded;
	void *entry; /* room for one of any table */
	uint64_t batched;

	const struct capture *from;
	uint64_t shift_ns;
	uint32_t *new_indexes[CAPTURE_KINDS]; /* 0 until the entry is written */
	GArray *wanted, *unfinished;	      /* of struct reference */
};

/* Entries of these say what something is, and not that it happened. */
static bool is_shared(enum capture_kind kind)
{
	return kind == CAPTURE_MODULE || kind == CAPTURE_SOURCE || kind == CAPTURE_FUNCTION ||
	       kind == CAPTURE_PLACE || kind == CAPTURE_FRAME || kind == CAPTURE_LOCK ||
	       kind == CAPTURE_CAUSE || kind == CAPTURE_POOL || kind == CAPTURE_TAG ||
	       kind == CAPTURE_SCOPE;
}

/* The table that the field leads into, or 0. */
static enum capture_kind target_of(enum capture_kind kind, const struct format_field *field)
{
	return field->type == FORMAT_EARLIER ? kind : field->target;
}

/* Whether the link leads to an entry that belongs to this one, and so can only follow it. */
static bool must_wait(enum capture_kind kind, const struct format_field *link)
{
	if (link->type != FORMAT_INDEX)
		return false;
	for (const struct format_field *back = format_fields_of(link->target); back->type; back++)
		if (back->type == FORMAT_OWNER && back->target == kind)
			return true;
	return false;
}

struct copier *copier_new(struct capture_writer *writer)
{
	struct copier *copier = g_new0(struct copier, 1);
	size_t largest = 0;

	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		largest = MAX(largest, format_tables[kind].entry_size);
	copier->writer = writer;
	copier->shared_entries = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						       (GDestroyNotify)g_bytes_unref, NULL);
	copier->shared_nodes = pairs_new();
	copier->encoded = g_string_new(NULL);
	copier->entry = g_malloc(largest);
	copier->wanted = g_array_new(FALSE, FALSE, sizeof(struct reference));
	copier->unfinished = g_array_new(FALSE, FALSE, sizeof(struct reference));
	capture_add_frame(writer, &(struct capture_frame){ 0 });
	return copier;
}

static void forget_indexes(struct copier *copier)
{
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		g_clear_pointer(&copier->new_indexes[kind], g_free);
}

void copier_free(struct copier *copier)
{
	forget_indexes(copier);
	g_hash_table_unref(copier->shared_entries);
	g_hash_table_unref(copier->shared_nodes);
	g_string_free(copier->encoded, TRUE);
	g_free(copier->entry);
	g_array_unref(copier->wanted);
	g_array_unref(copier->unfinished);
	g_free(copier);
}

void copier_begin(struct copier *copier, const struct capture *from, uint64_t shift_ns)
{
	copier->from = from;
	copier->shift_ns = shift_ns;
	for (enum capture_kind kind = CAPTURE_RUN; kind < CAPTURE_KINDS; kind++)
		if (format_has_indexes(kind))
			copier->new_indexes[kind] =
				g_new0(uint32_t, storage_count(copier->from->storage, kind));
	if (from->frame_count > CAPTURE_FRAME_TRUNCATED)
		copier_assign(copier, CAPTURE_FRAME, CAPTURE_FRAME_TRUNCATED,
			      CAPTURE_FRAME_TRUNCATED);
}

void copier_assign(struct copier *copier, enum capture_kind kind, uint32_t index,
		   uint32_t new_index)
{
	copier->new_indexes[kind][index] = new_index;
}

/*
 * Leaves the entry in `copier->entry`, with new links and times. Returns false, and wants those
 * first, if some entry that it needs has not been written.
 */
static bool translate(struct copier *copier, struct reference old, bool is_final)
{
	size_t size = format_tables[old.kind].entry_size;
	guint wanted_before = copier->wanted->len;
	bool is_unfinished = false;

	memcpy(copier->entry, copier->from->storage->tables[old.kind]->data + old.index * size,
	       size);
	for (const struct format_field *field = format_fields_of(old.kind); field->type; field++) {
		void *value = (char *)copier->entry + field->offset;
		uint32_t *link = value;
		enum capture_kind target = target_of(old.kind, field);

		if (field->type == FORMAT_TIME)
			*(uint64_t *)value += copier->shift_ns;
		if (!target || !*link)
			continue;
		if (target == CAPTURE_PLACE && *link >= copier->from->stored_place_count) {
			*link = 0;
		} else if (copier->new_indexes[target][*link]) {
			*link = copier->new_indexes[target][*link];
		} else if (!is_final && must_wait(old.kind, field)) {
			*link = 0;
			is_unfinished = true;
		} else {
			g_array_append_vals(copier->wanted, &(struct reference){ target, *link },
					    1);
		}
	}
	if (copier->wanted->len > wanted_before)
		return false;
	if (is_unfinished)
		g_array_append_val(copier->unfinished, old);
	return true;
}

static void count_batched(struct copier *copier)
{
	if (++copier->batched % FLUSH_EVERY == 0)
		capture_writer_flush(copier->writer, NULL);
}

static uint32_t write_node(struct copier *copier, const struct capture_node *node)
{
	uint32_t index = pairs_find(copier->shared_nodes, node->parent, node->frame);

	if (!index) {
		index = capture_add_node(copier->writer, *node);
		pairs_add(copier->shared_nodes, node->parent, node->frame, index);
		count_batched(copier);
	}
	return index;
}

static uint32_t write_shared(struct copier *copier, enum capture_kind kind)
{
	g_string_append_c(g_string_truncate(copier->encoded, 0), (char)kind);
	capture_encode_entry(copier->encoded, kind, copier->entry);

	g_autoptr(GBytes) key = g_bytes_new(copier->encoded->str, copier->encoded->len);
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(copier->shared_entries, key));

	if (!index) {
		index = capture_put(copier->writer, kind, 0, copier->entry);
		g_hash_table_insert(copier->shared_entries, g_bytes_ref(key),
				    GUINT_TO_POINTER(index));
	}
	return index;
}

static uint32_t write_translated(struct copier *copier, enum capture_kind kind)
{
	if (kind == CAPTURE_NODE)
		return write_node(copier, copier->entry);
	if (kind == CAPTURE_ACCOUNT)
		return capture_add_account(copier->writer,
					   *(struct capture_account *)copier->entry);
	return is_shared(kind) ? write_shared(copier, kind) :
				 capture_put(copier->writer, kind, 0, copier->entry);
}

/* With a stack of its own, since a chain of links may be as long as a table. */
static void write_wanted(struct copier *copier)
{
	for (GArray *wanted = copier->wanted; wanted->len;) {
		struct reference old = g_array_index(wanted, struct reference, wanted->len - 1);
		uint32_t *new_index = &copier->new_indexes[old.kind][old.index];

		if (*new_index)
			wanted->len--;
		else if (translate(copier, old, false))
			*new_index = write_translated(copier, old.kind);
	}
}

uint32_t copier_entry(struct copier *copier, enum capture_kind kind, uint32_t index)
{
	if (index && !copier->new_indexes[kind][index]) {
		g_array_append_vals(copier->wanted, &(struct reference){ kind, index }, 1);
		write_wanted(copier);
	}
	return copier->new_indexes[kind][index];
}

void copier_table(struct copier *copier, enum capture_kind kind)
{
	for (uint32_t i = 1; i < storage_count(copier->from->storage, kind); i++)
		copier_entry(copier, kind, i);
}

void copier_end(struct copier *copier)
{
	for (guint i = 0; i < copier->unfinished->len; i++) {
		struct reference old = g_array_index(copier->unfinished, struct reference, i);

		while (!translate(copier, old, true))
			write_wanted(copier);
		capture_put(copier->writer, old.kind, copier->new_indexes[old.kind][old.index],
			    copier->entry);
	}
	g_array_set_size(copier->unfinished, 0);
	forget_indexes(copier);
}

void copier_sample(struct copier *copier, const struct capture_sample *sample)
{
	struct capture_sample copy = *sample;

	copy.time_ns += copier->shift_ns;
	copy.account = copier_entry(copier, CAPTURE_ACCOUNT, sample->account);
	copy.event = copier_entry(copier, CAPTURE_EVENT, sample->event);
	capture_add_sample(copier->writer, copy);
	count_batched(copier);
}

void copier_stretch(struct copier *copier, const struct capture_stretch *stretch)
{
	struct capture_stretch copy = *stretch;

	copy.start_ns += copier->shift_ns;
	copy.account = copier_entry(copier, CAPTURE_ACCOUNT, stretch->account);
	copy.event = copier_entry(copier, CAPTURE_EVENT, stretch->event);
	capture_add_stretch(copier->writer, &copy);
	count_batched(copier);
}

void copier_slice(struct copier *copier, const struct capture_slice *slice)
{
	g_autofree struct capture_heap_image *images =
		g_memdup2(slice->images, slice->image_count * sizeof(*images));
	struct capture_slice copy = *slice;
	struct capture_rows rows = capture_rows_begin(slice);
	struct capture_heap_row row;

	for (uint32_t i = 0; i < slice->image_count; i++)
		images[i].image = copier_entry(copier, CAPTURE_IMAGE, images[i].image);
	while (capture_rows_next(&rows, &row)) {
		row.account = copier_entry(copier, CAPTURE_ACCOUNT, row.account);
		capture_add_row(copier->writer, &row);
	}
	copy.images = images;
	copy.pool = copier_entry(copier, CAPTURE_POOL, slice->pool);
	copy.start_ns += copier->shift_ns;
	copy.end_ns += copier->shift_ns;
	capture_add_slice(copier->writer, &copy);
}

void copier_batch(struct copier *copier, const struct capture_batch *batch)
{
	struct capture_items items;
	struct capture_item item;

	capture_items_begin(&items, batch);
	while (capture_items_next(&items, &item)) {
		item.thread = copier_entry(copier, CAPTURE_THREAD, item.thread);
		item.origin = copier_entry(copier, CAPTURE_THREAD, item.origin);
		item.name = copier_entry(copier, CAPTURE_TAG, item.name);
		item.track = copier_entry(copier, CAPTURE_TAG, item.track);
		item.scope = copier_entry(copier, CAPTURE_SCOPE, item.scope);
		item.start_ns += copier->shift_ns;
		item.end_ns += copier->shift_ns;
		capture_add_item(copier->writer, &item);
	}
}

void copier_snapshot(struct copier *copier, const struct capture_snapshot *snapshot)
{
	for (uint32_t i = snapshot->first_holding; i && i <= snapshot->last_holding; i++)
		copier_entry(copier, CAPTURE_HOLDING, i);
	copier_entry(copier, CAPTURE_SNAPSHOT, (uint32_t)(snapshot - copier->from->snapshots));
}
