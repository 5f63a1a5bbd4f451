/* Timeline items in a few bytes each, since an export may have to reorder many millions. */
#pragma once

#include "collector/base/cursor.h"
#include "collector/capture/reader.h"

/* All zero when empty. It keeps no `thread`, `scope`, `depth` or `inner_ns`. */
struct item_list {
	GPtrArray *blocks; /* of GString, each readable by itself */
	size_t count;
	uint64_t last_end_ns; /* in the last block */
};

void item_list_add(struct item_list *list, const struct capture_item *item);
void item_list_clear(struct item_list *list);

/* Takes items that nest, in the order in which they ended, to the order in which they began. */
void item_list_order_by_start(struct item_list *list);

/* Start with the list alone. */
struct item_reader {
	const struct item_list *list;
	guint next_block;
	struct cursor cursor;
	uint64_t end_ns;
};

/* Returns false after the last. */
bool item_reader_next(struct item_reader *reader, struct capture_item *item);
