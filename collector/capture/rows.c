#include "collector/capture/rows.h"

#include "collector/capture/encode.h"

/* A row starts with a mask of the fields that follow; the others are zero. */
enum {
	ROW_ALLOCS,
	ROW_ALLOC_BYTES,
	ROW_FREES,
	ROW_FREED_BYTES,
	ROW_TEMP_ALLOCS,
	ROW_NET_AT_IMAGE_PEAK,
	ROW_TREE_PEAK_DIFFERENCE, /* from the field before, since the two mostly agree */
	ROW_FIRST_SIZE_CLASS,
	ROW_FIELDS = ROW_FIRST_SIZE_CLASS + CAPTURE_SIZE_CLASSES,
};

void row_encode(GString *bytes, const struct capture_heap_row *row, uint32_t last_account)
{
	uint64_t fields[ROW_FIELDS] = {
		[ROW_ALLOCS] = row->allocs,
		[ROW_ALLOC_BYTES] = row->alloc_bytes,
		[ROW_FREES] = zigzag(row->frees),
		[ROW_FREED_BYTES] = zigzag(row->freed_bytes),
		[ROW_TEMP_ALLOCS] = zigzag(row->temp_allocs),
		[ROW_NET_AT_IMAGE_PEAK] = zigzag(row->net_at_image_peak),
		[ROW_TREE_PEAK_DIFFERENCE] = zigzag((int64_t)((uint64_t)row->net_at_tree_peak -
							      (uint64_t)row->net_at_image_peak)),
	};
	uint8_t *out = buffer_reserve(bytes, (size_t)VARINT_MAX * (ROW_FIELDS + 2));
	uint32_t present = 0;

	for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++)
		fields[ROW_FIRST_SIZE_CLASS + i] = row->allocs_by_size[i];
	for (unsigned i = 0; i < ROW_FIELDS; i++)
		present |= (uint32_t)(fields[i] != 0) << i;
	out = encode_varint(out, zigzag((int64_t)row->account - last_account));
	out = encode_varint(out, present);
	for (; present; present &= present - 1)
		out = encode_varint(out, fields[__builtin_ctz(present)]);
	buffer_commit(bytes, out);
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
