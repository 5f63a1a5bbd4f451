#include "collector/capture/decode.h"

#include "collector/capture/format.h"
#include "collector/capture/items.h"
#include "collector/capture/nameless.h"
#include "collector/capture/proportion.h"

#define ENTRY(storage, KIND, name, index) \
	(&g_array_index((storage)->tables[CAPTURE_##KIND], struct capture_##name, index))

static uint32_t count_of(const struct capture_storage *storage, enum capture_kind kind)
{
	return storage->tables[kind]->len;
}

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
	uint32_t index = cursor_index(body, count_of(storage, kind));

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
			*(uint32_t *)value = cursor_index(from, count_of(storage, field->target));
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
	uint32_t index = cursor_index(body, count_of(storage, kind) + 1);

	if (index)
		decode_fields(storage, kind, index, body);
	else
		cursor_fail(body);
}

/* Makes room for as many entries as `body` can hold, each of two numbers or more. */
static uint32_t begin_batch(struct capture_storage *storage, enum capture_kind kind,
			    const struct cursor *body)
{
	uint32_t first = count_of(storage, kind);

	g_array_set_size(storage->tables[kind], first + (uint32_t)cursor_left(body) / 2 + 1);
	return first;
}

static void decode_nodes(struct capture_storage *storage, struct cursor *body)
{
	uint32_t index = begin_batch(storage, CAPTURE_NODE, body);

	for (; cursor_left(body); index++) {
		struct capture_node *node = ENTRY(storage, NODE, node, index);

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
		struct capture_account *account = ENTRY(storage, ACCOUNT, account, index);

		account->thread = cursor_index(body, count_of(storage, CAPTURE_THREAD));
		account->node = cursor_index(body, count_of(storage, CAPTURE_NODE));
		account->cause = cursor_index(body, count_of(storage, CAPTURE_CAUSE));
	}
	g_array_set_size(storage->tables[CAPTURE_ACCOUNT], index);
}

static void decode_account_scopes(struct capture_storage *storage, struct cursor *body)
{
	while (cursor_left(body)) {
		uint32_t index = decode_owner(storage, body, CAPTURE_ACCOUNT);

		ENTRY(storage, ACCOUNT, account, index)->scope =
			decode_owner(storage, body, CAPTURE_SCOPE);
	}
}

static void decode_items(struct capture_storage *storage, struct cursor *body)
{
	struct item_limits limits = { count_of(storage, CAPTURE_THREAD),
				      count_of(storage, CAPTURE_TAG),
				      count_of(storage, CAPTURE_SCOPE) };

	if (!items_decode(body, limits,
			  entry_at(storage, CAPTURE_ITEMS, count_of(storage, CAPTURE_ITEMS))))
		cursor_fail(body);
}

static void decode_samples(struct capture_storage *storage, struct cursor *body)
{
	for (struct capture_sample sample = { 0 }; cursor_left(body);) {
		sample.event = decode_owner(storage, body, CAPTURE_EVENT);
		sample.weight += (uint64_t)cursor_signed(body);
		sample.time_ns += (uint64_t)cursor_signed(body) * 1000;
		sample.account += (uint32_t)cursor_signed(body);
		if (!sample.account || sample.account >= count_of(storage, CAPTURE_ACCOUNT))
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

struct capture_rows capture_rows_begin(const struct capture_slice *slice)
{
	return (struct capture_rows){
		.cursor = { .next = slice->rows, .end = slice->rows_end },
		.left = slice->row_count,
	};
}

bool capture_rows_next(struct capture_rows *rows, struct capture_heap_row *row)
{
	struct cursor cursor = rows->cursor;

	if (!rows->left || cursor.failed)
		return false;
	rows->left--;
	rows->account += (uint32_t)cursor_signed(&cursor);

	uint32_t present = cursor_index(&cursor, 1u << ROW_FIELDS);

#define FIELD(NAME, read) (present & (1u << ROW_##NAME) ? read(&cursor) : 0)
	row->account = rows->account;
	row->allocs = FIELD(ALLOCS, cursor_varint);
	row->alloc_bytes = FIELD(ALLOC_BYTES, cursor_varint);
	row->frees = FIELD(FREES, cursor_signed);
	row->freed_bytes = FIELD(FREED_BYTES, cursor_signed);
	row->temp_allocs = FIELD(TEMP_ALLOCS, cursor_signed);
	row->net_at_image_peak = FIELD(NET_AT_IMAGE_PEAK, cursor_signed);
	row->net_at_tree_peak = (int64_t)((uint64_t)row->net_at_image_peak +
					  (uint64_t)FIELD(TREE_PEAK_DIFFERENCE, cursor_signed));
#undef FIELD
	memset(row->allocs_by_size, 0, sizeof(row->allocs_by_size));
	for (present >>= ROW_FIRST_SIZE_CLASS; present; present &= present - 1)
		row->allocs_by_size[__builtin_ctz(present)] = (uint32_t)cursor_varint(&cursor);
	rows->cursor = cursor;
	return true;
}

static bool rows_are_valid(const struct capture_storage *storage, const struct capture_slice *slice)
{
	struct capture_rows rows = capture_rows_begin(slice);
	struct capture_heap_row row;

	while (capture_rows_next(&rows, &row))
		if (row.account >= count_of(storage, CAPTURE_ACCOUNT) ||
		    !ENTRY(storage, ACCOUNT, account, row.account)->thread)
			return false;
	return !rows.cursor.failed;
}

static void decode_slice(struct capture_storage *storage, enum capture_kind kind,
			 struct cursor *body)
{
	struct capture_slice *slice = entry_at(storage, kind, count_of(storage, kind));
	struct capture_heap_image *images;

	slice->pool = kind == CAPTURE_POOL_SLICE ? decode_owner(storage, body, CAPTURE_POOL) : 0;
	g_array_set_size(storage->slice_ends_ns, count_of(storage, CAPTURE_POOL));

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

bool storage_decode(struct capture_storage *storage, uint8_t *chunk, size_t size)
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

static uint32_t add_blank(struct capture_storage *storage, enum capture_kind kind)
{
	uint32_t index = count_of(storage, kind);
	struct cursor nothing = cursor_over("", 0);

	entry_at(storage, kind, index);
	if (format_tables[kind].fields)
		decode_fields(storage, kind, index, &nothing);
	return index;
}

struct capture_storage *storage_new(void)
{
	struct capture_storage *storage = g_new0(struct capture_storage, 1);

	storage->blocks = g_ptr_array_new_with_free_func(g_free);
	storage->slice_ends_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	for (enum capture_kind kind = CAPTURE_RUN; kind < CAPTURE_KINDS; kind++)
		storage->tables[kind] =
			g_array_new(FALSE, TRUE, format_tables[kind].entry_size ?: 1);
	/* Only now, since an entry's links are checked against the other tables. */
	for (enum capture_kind kind = CAPTURE_RUN; kind < CAPTURE_KINDS; kind++)
		if (kind != CAPTURE_SLICE && kind != CAPTURE_POOL_SLICE && kind != CAPTURE_ITEMS)
			add_blank(storage, kind);
	return storage;
}

void storage_free(struct capture_storage *storage)
{
	for (enum capture_kind kind = CAPTURE_RUN; kind < CAPTURE_KINDS; kind++)
		g_array_unref(storage->tables[kind]);
	g_ptr_array_unref(storage->blocks);
	g_clear_pointer(&storage->texts, g_hash_table_unref);
	g_array_unref(storage->slice_ends_ns);
	g_free(storage);
}

static void name_frame(struct capture_storage *storage, uint32_t index)
{
	static const char *const names_of_kinds[CAPTURE_FRAME_KINDS] = {
		[CAPTURE_FRAME_UNSAMPLED] = "[unsampled]", [CAPTURE_FRAME_KERNEL] = "[kernel]",
		[CAPTURE_FRAME_PROFILER] = "[profiler]",   [CAPTURE_FRAME_RUNNABLE] = "[runnable]",
		[CAPTURE_FRAME_UNKNOWN] = "[unknown]",
	};
	struct capture_frame *frame = ENTRY(storage, FRAME, frame, index);
	const struct capture_module *module = ENTRY(storage, MODULE, module, frame->module);
	char *name = g_strdup(index == CAPTURE_FRAME_TRUNCATED ? "[truncated]" :
			      frame->kind < CAPTURE_FRAME_KINDS ? names_of_kinds[frame->kind] : NULL) ?:
			     nameless_function(frame->module ? module->path : NULL, frame->address);
	uint32_t function = add_blank(storage, CAPTURE_FUNCTION);

	g_ptr_array_add(storage->blocks, name);
	ENTRY(storage, FUNCTION, function, function)->name = name;
	ENTRY(storage, FUNCTION, function, function)->module = frame->module;
	frame->place = add_blank(storage, CAPTURE_PLACE);
	ENTRY(storage, PLACE, place, frame->place)->function = function;
}

static void point_at_tables(struct capture_storage *storage, struct capture *capture)
{
#define PUBLISH(id, NAME, name, plural)                  \
	capture->plural = ENTRY(storage, NAME, name, 0); \
	capture->name##_count = count_of(storage, CAPTURE_##NAME);
	CAPTURE_TABLES(PUBLISH)
	PUBLISH(0, NODE, node, nodes)
	PUBLISH(0, ACCOUNT, account, accounts)
	PUBLISH(0, SAMPLE, sample, samples)
	PUBLISH(0, STRETCH, stretch, stretches)
	PUBLISH(0, SLICE, slice, slices)
	capture->pool_slices = ENTRY(storage, POOL_SLICE, slice, 0);
	capture->pool_slice_count = count_of(storage, CAPTURE_POOL_SLICE);
	PUBLISH(0, ITEMS, batch, batches)
	capture->run = &capture->runs[capture->run_count - 1];
}

static int compare_pools(const void *left, const void *right)
{
	const struct capture_slice *a = left, *b = right;

	return (a->pool > b->pool) - (a->pool < b->pool);
}

void storage_publish(struct capture_storage *storage, struct capture *capture)
{
	capture->stored_place_count = count_of(storage, CAPTURE_PLACE);
	for (uint32_t i = 1; i < count_of(storage, CAPTURE_FRAME); i++)
		if (!ENTRY(storage, FRAME, frame, i)->place)
			name_frame(storage, i);
	g_array_sort(storage->tables[CAPTURE_POOL_SLICE], compare_pools);
	point_at_tables(storage, capture);
}

void storage_keep_texts(struct capture_storage *storage)
{
	storage->texts = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					       (GDestroyNotify)g_bytes_unref, NULL);
}

void storage_drop_history(struct capture_storage *storage)
{
	g_array_set_size(storage->tables[CAPTURE_SAMPLE], 1);
	g_array_set_size(storage->tables[CAPTURE_STRETCH], 1);
	g_array_set_size(storage->tables[CAPTURE_SLICE], 0);
	g_array_set_size(storage->tables[CAPTURE_POOL_SLICE], 0);
	g_array_set_size(storage->tables[CAPTURE_ITEMS], 0);
	g_ptr_array_set_size(storage->blocks, 0);
}

void storage_rewind_history(struct capture_storage *storage)
{
	storage->skipped_kinds = ~(KIND_BIT(SAMPLE) | KIND_BIT(STRETCH) | KIND_BIT(SLICE) |
				   KIND_BIT(POOL_SLICE) | KIND_BIT(ITEMS));
	g_array_set_size(storage->slice_ends_ns, 0);
}

void storage_pass_history(struct capture_storage *storage, history_visitor *visit, void *data)
{
	struct capture part = { .storage = storage };

	point_at_tables(storage, &part);
	visit(&part, data);
	storage_drop_history(storage);
}
