#include "collector/capture/decode.h"

#include "collector/capture/format.h"
#include "collector/capture/items.h"
#include "collector/capture/proportion.h"

/* The entry at `index`, which is at most one past the last. */
static void *entry_at(struct capture_storage *storage, enum capture_kind kind, uint32_t index)
{
	GArray *table = storage->tables[kind];

	if (index == table->len)
		g_array_set_size(table, index + 1);
	return table->data + index * format_tables[kind].entry_size;
}

static uint32_t decode_owner(const struct capture_storage *storage, struct cursor *body,
			     enum capture_kind kind)
{
	uint32_t index = cursor_index(body, storage_count(storage, kind));

	if (!index)
		cursor_fail(body);
	return index;
}

static const char *keep_text(const struct capture_storage *storage, const char *text, size_t size)
{
	if (!storage->texts)
		return text;

	g_autoptr(GBytes) copy = g_bytes_new(text, size);
	GBytes *kept = g_hash_table_lookup(storage->texts, copy);

	if (!kept)
		g_hash_table_add(storage->texts, kept = g_bytes_ref(copy));
	return g_bytes_get_data(kept, NULL) ?: "";
}

static const char *decode_string(const struct capture_storage *storage, struct cursor *body,
				 enum format_bound bound)
{
	const char *text = cursor_string(body);

	if (body->failed)
		return "";

	size_t length = (size_t)((const char *)body->next - text) - 1;

	if (bound != FORMAT_WHOLE && length > PROPORTION_TEXT_MAX) {
		if (bound == FORMAT_AS_PATH)
			text += length - PROPORTION_TEXT_MAX;
		else /* The chunk is the storage's own. */
			proportion_abridge((char *)text, length);
		length = strlen(text);
	}
	return keep_text(storage, text, length + 1);
}

static struct capture_command decode_command(const struct capture_storage *storage,
					     struct cursor *body)
{
	uint32_t size = cursor_index(body, UINT32_MAX);
	const char *bytes = cursor_take(body, size);

	if (body->failed || (size && bytes[size - 1])) {
		cursor_fail(body);
		return (struct capture_command){ "", 0 };
	}
	return (struct capture_command){ keep_text(storage, bytes, size), size };
}

static void decode_fields(struct capture_storage *storage, enum capture_kind kind, uint32_t index,
			  struct cursor *body)
{
	static const uint8_t zero;
	char *entry = entry_at(storage, kind, index);

	for (const struct format_field *field = format_tables[kind].fields; field->type; field++) {
		/* One zero byte is the blank value of every type. */
		struct cursor blank = cursor_over(&zero, 1);
		struct cursor *from = cursor_left(body) ? body : &blank;
		void *value = entry + field->offset;

		switch (field->type) {
		case FORMAT_U64:
		case FORMAT_TIME:
			*(uint64_t *)value = cursor_varint(from);
			break;
		case FORMAT_STRING:
			*(const char **)value = decode_string(storage, from, field->bound);
			break;
		case FORMAT_COMMAND:
			*(struct capture_command *)value = decode_command(storage, from);
			break;
		case FORMAT_INDEX:
			*(uint32_t *)value =
				cursor_index(from, storage_count(storage, field->target));
			break;
		case FORMAT_OWNER:
			*(uint32_t *)value = decode_owner(storage, from, field->target);
			break;
		case FORMAT_EARLIER:
			*(uint32_t *)value = cursor_index(from, index);
			break;
		default:
			*(uint32_t *)value = (uint32_t)cursor_varint(from);
		}
		body->failed |= blank.failed;
	}
}

static void decode_entry(struct capture_storage *storage, enum capture_kind kind,
			 struct cursor *body)
{
	uint32_t index = cursor_index(body, storage_count(storage, kind) + 1);

	if (index)
		decode_fields(storage, kind, index, body);
	else
		cursor_fail(body);
}

/* Makes room for as many entries as `body` can hold, each of two numbers or more. */
static uint32_t begin_batch(struct capture_storage *storage, enum capture_kind kind,
			    const struct cursor *body)
{
	uint32_t first = storage_count(storage, kind);

	g_array_set_size(storage->tables[kind], first + (uint32_t)cursor_left(body) / 2 + 1);
	return first;
}

static void decode_nodes(struct capture_storage *storage, struct cursor *body)
{
	uint32_t index = begin_batch(storage, CAPTURE_NODE, body);

	for (; cursor_left(body); index++) {
		struct capture_node *node = STORAGE_ENTRY(storage, NODE, node, index);

		node->parent = index - cursor_index(body, index + 1);
		node->frame = decode_owner(storage, body, CAPTURE_FRAME);
		if (node->parent == index)
			cursor_fail(body);
	}
	g_array_set_size(storage->tables[CAPTURE_NODE], index);
}

static void decode_accounts(struct capture_storage *storage, struct cursor *body)
{
	uint32_t index = begin_batch(storage, CAPTURE_ACCOUNT, body);

	for (; cursor_left(body); index++) {
		struct capture_account *account = STORAGE_ENTRY(storage, ACCOUNT, account, index);

		account->thread = cursor_index(body, storage_count(storage, CAPTURE_THREAD));
		account->node = cursor_index(body, storage_count(storage, CAPTURE_NODE));
		account->cause = cursor_index(body, storage_count(storage, CAPTURE_CAUSE));
	}
	g_array_set_size(storage->tables[CAPTURE_ACCOUNT], index);
}

static void decode_account_scopes(struct capture_storage *storage, struct cursor *body)
{
	while (cursor_left(body)) {
		uint32_t index = decode_owner(storage, body, CAPTURE_ACCOUNT);

		STORAGE_ENTRY(storage, ACCOUNT, account, index)->scope =
			decode_owner(storage, body, CAPTURE_SCOPE);
	}
}

static void decode_items(struct capture_storage *storage, struct cursor *body)
{
	struct item_limits limits = { storage_count(storage, CAPTURE_THREAD),
				      storage_count(storage, CAPTURE_TAG),
				      storage_count(storage, CAPTURE_SCOPE) };

	if (!items_decode(body, limits,
			  entry_at(storage, CAPTURE_ITEMS, storage_count(storage, CAPTURE_ITEMS))))
		cursor_fail(body);
}

static void decode_samples(struct capture_storage *storage, struct cursor *body)
{
	for (struct capture_sample sample = { 0 }; cursor_left(body);) {
		sample.event = decode_owner(storage, body, CAPTURE_EVENT);
		sample.weight += (uint64_t)cursor_signed(body);
		sample.time_ns += (uint64_t)cursor_signed(body) * 1000;
		sample.account += (uint32_t)cursor_signed(body);
		if (!sample.account || sample.account >= storage_count(storage, CAPTURE_ACCOUNT))
			cursor_fail(body);
		g_array_append_val(storage->tables[CAPTURE_SAMPLE], sample);
	}
}

static void decode_stretches(struct capture_storage *storage, struct cursor *body)
{
	for (struct capture_stretch stretch = { 0 }; cursor_left(body);) {
		stretch.event = decode_owner(storage, body, CAPTURE_EVENT);
		stretch.account = decode_owner(storage, body, CAPTURE_ACCOUNT);
		stretch.start_ns += (uint64_t)cursor_signed(body) * 1000;
		stretch.length_ns = cursor_varint(body) * 1000;
		stretch.weight = cursor_varint(body);
		stretch.count = cursor_varint(body);
		stretch.worst_ns = cursor_varint(body);
		g_array_append_val(storage->tables[CAPTURE_STRETCH], stretch);
	}
}

static bool rows_are_valid(const struct capture_storage *storage, const struct capture_slice *slice)
{
	struct capture_rows rows = capture_rows_begin(slice);
	struct capture_heap_row row;

	while (capture_rows_next(&rows, &row))
		if (row.account >= storage_count(storage, CAPTURE_ACCOUNT) ||
		    !STORAGE_ENTRY(storage, ACCOUNT, account, row.account)->thread)
			return false;
	return !rows.cursor.failed;
}

static void decode_slice(struct capture_storage *storage, enum capture_kind kind,
			 struct cursor *body)
{
	struct capture_slice *slice = entry_at(storage, kind, storage_count(storage, kind));
	struct capture_heap_image *images;

	slice->pool = kind == CAPTURE_POOL_SLICE ? decode_owner(storage, body, CAPTURE_POOL) : 0;
	g_array_set_size(storage->slice_ends_ns, storage_count(storage, CAPTURE_POOL));

	uint64_t *latest_ns = &g_array_index(storage->slice_ends_ns, uint64_t, slice->pool);

	slice->start_ns = cursor_varint(body);
	slice->end_ns = slice->start_ns + cursor_varint(body);
	slice->peak_bytes = cursor_varint(body);
	slice->end_bytes = cursor_varint(body);
	slice->image_count = cursor_index(body, (uint32_t)cursor_left(body) / 3 + 1);
	slice->images = images = g_new(struct capture_heap_image, slice->image_count);
	g_ptr_array_add(storage->blocks, images);
	for (uint32_t i = 0; i < slice->image_count; i++) {
		images[i].image = decode_owner(storage, body, CAPTURE_IMAGE);
		images[i].peak_bytes = cursor_varint(body);

		uint64_t flags = cursor_varint(body);

		images[i].counted_at_peak = flags & SLICE_COUNTED_AT_PEAK;
		images[i].counted_at_end = flags & SLICE_COUNTED_AT_END;
	}
	slice->row_count = cursor_index(body, UINT32_MAX);
	slice->rows = body->next;
	slice->rows_end = body->end;
	if (slice->start_ns < *latest_ns || slice->end_ns < slice->start_ns ||
	    !rows_are_valid(storage, slice))
		cursor_fail(body);
	*latest_ns = slice->end_ns;
}

bool decode_chunk(struct capture_storage *storage, uint8_t *chunk, size_t size)
{
	struct cursor records = cursor_over(chunk, size);

	g_ptr_array_add(storage->blocks, chunk);
	while (cursor_left(&records)) {
		uint64_t kind = cursor_varint(&records), body_size = cursor_varint(&records);
		const void *bytes = cursor_take(&records, body_size);

		if (records.failed)
			return false;
		if (kind < CAPTURE_KINDS && storage->skipped_kinds >> kind & 1)
			continue;

		struct cursor body = cursor_over(bytes, body_size);

		if (kind == CAPTURE_NODE)
			decode_nodes(storage, &body);
		else if (kind == CAPTURE_ACCOUNT)
			decode_accounts(storage, &body);
		else if (kind == CAPTURE_ACCOUNT_SCOPES)
			decode_account_scopes(storage, &body);
		else if (kind == CAPTURE_ITEMS)
			decode_items(storage, &body);
		else if (kind == CAPTURE_SAMPLE)
			decode_samples(storage, &body);
		else if (kind == CAPTURE_STRETCH)
			decode_stretches(storage, &body);
		else if (kind == CAPTURE_SLICE || kind == CAPTURE_POOL_SLICE)
			decode_slice(storage, (enum capture_kind)kind, &body);
		else if (kind < CAPTURE_KINDS && format_tables[kind].fields)
			decode_entry(storage, (enum capture_kind)kind, &body);
		if (body.failed)
			return false;
	}
	return true;
}

uint32_t decode_blank(struct capture_storage *storage, enum capture_kind kind)
{
	uint32_t index = storage_count(storage, kind);
	struct cursor nothing = cursor_over("", 0);

	entry_at(storage, kind, index);
	if (format_tables[kind].fields)
		decode_fields(storage, kind, index, &nothing);
	return index;
}
