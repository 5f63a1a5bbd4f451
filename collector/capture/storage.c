#include "collector/capture/storage.h"

#include "collector/base/order.h"
#include "collector/capture/decode.h"
#include "collector/capture/format.h"
#include "collector/capture/nameless.h"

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
			decode_blank(storage, kind);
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
	struct capture_frame *frame = STORAGE_ENTRY(storage, FRAME, frame, index);
	const struct capture_module *module = STORAGE_ENTRY(storage, MODULE, module, frame->module);
	char *name = g_strdup(index == CAPTURE_FRAME_TRUNCATED ? "[truncated]" :
			      frame->kind < CAPTURE_FRAME_KINDS ? names_of_kinds[frame->kind] : NULL) ?:
			     nameless_function(frame->module ? module->path : NULL, frame->address);
	uint32_t function = decode_blank(storage, CAPTURE_FUNCTION);

	g_ptr_array_add(storage->blocks, name);
	STORAGE_ENTRY(storage, FUNCTION, function, function)->name = name;
	STORAGE_ENTRY(storage, FUNCTION, function, function)->module = frame->module;
	frame->place = decode_blank(storage, CAPTURE_PLACE);
	STORAGE_ENTRY(storage, PLACE, place, frame->place)->function = function;
}

static void point_at_tables(struct capture_storage *storage, struct capture *capture)
{
#define PUBLISH(id, NAME, name, plural)                          \
	capture->plural = STORAGE_ENTRY(storage, NAME, name, 0); \
	capture->name##_count = storage_count(storage, CAPTURE_##NAME);
	CAPTURE_TABLES(PUBLISH)
	PUBLISH(0, NODE, node, nodes)
	PUBLISH(0, ACCOUNT, account, accounts)
	PUBLISH(0, SAMPLE, sample, samples)
	PUBLISH(0, STRETCH, stretch, stretches)
	PUBLISH(0, SLICE, slice, slices)
	capture->pool_slices = STORAGE_ENTRY(storage, POOL_SLICE, slice, 0);
	capture->pool_slice_count = storage_count(storage, CAPTURE_POOL_SLICE);
	PUBLISH(0, ITEMS, batch, batches)
	capture->run = &capture->runs[capture->run_count - 1];
}

static int compare_pools(const void *left, const void *right)
{
	const struct capture_slice *a = left, *b = right;

	return ORDER(a->pool, b->pool);
}

void storage_publish(struct capture_storage *storage, struct capture *capture)
{
	capture->stored_place_count = storage_count(storage, CAPTURE_PLACE);
	for (uint32_t i = 1; i < storage_count(storage, CAPTURE_FRAME); i++)
		if (!STORAGE_ENTRY(storage, FRAME, frame, i)->place)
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
