#include "collector/export/item_list.h"

#include "collector/capture/encode.h"

enum { BLOCK_ITEMS = 256 };

/* The fields that most items lack. Each has a bit, and is stored only if it is not zero. */
#define RARE(name)                                                                               \
	{                                                                                        \
		offsetof(struct capture_item, name), sizeof(((struct capture_item *)NULL)->name) \
	}
static const struct {
	size_t offset, size;
} rare_fields[] = { RARE(kind),	 RARE(flags), RARE(text),   RARE(value),
		    RARE(level), RARE(id),    RARE(origin), RARE(age_ns) };

static void free_block(void *block)
{
	g_string_free(block, TRUE);
}

static GString *open_block(struct item_list *list)
{
	if (!list->blocks)
		list->blocks = g_ptr_array_new_with_free_func(free_block);
	if (list->count % BLOCK_ITEMS == 0) {
		/* Growth has left room to spare in the full one. */
		if (list->count) {
			GString *full = list->blocks->pdata[list->blocks->len - 1];

			full->allocated_len = full->len + 1;
			full->str = g_realloc(full->str, full->allocated_len);
		}
		g_ptr_array_add(list->blocks, g_string_new(NULL));
		list->last_end_ns = 0;
	}
	return list->blocks->pdata[list->blocks->len - 1];
}

void item_list_add(struct item_list *list, const struct capture_item *item)
{
	GString *block = open_block(list);
	uint8_t *mask = buffer_reserve(block, 1 + (3 + G_N_ELEMENTS(rare_fields)) * VARINT_MAX);
	uint8_t *at = encode_varint(mask + 1, item->name);

	at = encode_varint(at, zigzag((int64_t)(item->end_ns - list->last_end_ns)));
	at = encode_varint(at, item->end_ns - item->start_ns);
	*mask = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(rare_fields); i++) {
		uint64_t value = 0;

		memcpy(&value, (const char *)item + rare_fields[i].offset, rare_fields[i].size);
		if (value) {
			*mask |= 1U << i;
			at = encode_varint(at, value);
		}
	}
	buffer_commit(block, at);
	list->last_end_ns = item->end_ns;
	list->count++;
}

void item_list_clear(struct item_list *list)
{
	if (list->blocks)
		g_ptr_array_unref(list->blocks);
	*list = (struct item_list){ 0 };
}

bool item_reader_next(struct item_reader *reader, struct capture_item *item)
{
	struct cursor *cursor = &reader->cursor;

	if (!cursor_left(cursor)) {
		if (!reader->list->blocks || reader->next_block == reader->list->blocks->len)
			return false;

		const GString *block = reader->list->blocks->pdata[reader->next_block++];

		*cursor = cursor_over(block->str, block->len);
		reader->end_ns = 0;
	}

	uint8_t mask = 0;

	cursor_read(cursor, 1, &mask);
	*item = (struct capture_item){ .name = (uint32_t)cursor_varint(cursor) };
	item->end_ns = reader->end_ns += (uint64_t)cursor_signed(cursor);
	item->start_ns = item->end_ns - cursor_varint(cursor);
	for (size_t i = 0; mask; i++, mask >>= 1) {
		if (mask & 1) {
			uint64_t value = cursor_varint(cursor);

			memcpy((char *)item + rare_fields[i].offset, &value, rare_fields[i].size);
		}
	}
	return true;
}

/* Empties the list from its end. With `open`, an item waits there for those that start after it. */
static struct item_list reverse(struct item_list *list, GArray *open)
{
	struct item_list result = { 0 };
	struct capture_item items[BLOCK_ITEMS + 1];

	while (list->blocks && list->blocks->len) {
		struct item_reader reader = { list, .next_block = list->blocks->len - 1 };
		size_t count = 0;

		while (item_reader_next(&reader, &items[count]))
			count++;
		g_ptr_array_remove_index(list->blocks, list->blocks->len - 1);
		while (count--) {
			while (open && open->len &&
			       g_array_index(open, struct capture_item, open->len - 1).start_ns >
				       items[count].start_ns)
				item_list_add(&result, &g_array_index(open, struct capture_item,
								      --open->len));
			if (open)
				g_array_append_val(open, items[count]);
			else
				item_list_add(&result, &items[count]);
		}
	}
	while (open && open->len)
		item_list_add(&result, &g_array_index(open, struct capture_item, --open->len));
	item_list_clear(list);
	return result;
}

void item_list_order_by_start(struct item_list *list)
{
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct capture_item));
	struct item_list latest_first = reverse(list, open);

	*list = reverse(&latest_first, NULL);
}
