/* The timeline's items, which stay encoded in their batches until they are looked at. */
#pragma once

#include <glib.h>

#include "collector/base/cursor.h"
#include "collector/capture/records.h"

#define ITEM_SHAPES_MAX 1024

/* What many items have in common. A batch spells each shape out once. */
struct item_shape {
	uint32_t form; /* the kind, the flags, and which fields follow */
	uint32_t thread, origin, name, track, scope, depth;
};

struct capture_items {
	struct cursor cursor;
	uint64_t time_ns;
	uint32_t shape_count;
	struct item_shape shapes[ITEM_SHAPES_MAX];
};

void capture_items_begin(struct capture_items *items, const struct capture_batch *batch);
/* Returns false after the last. The item's text lasts as long as the capture. */
bool capture_items_next(struct capture_items *items, struct capture_item *item);

/* The rest is private to this folder. */

struct item_limits {
	uint32_t threads, tags, scopes;
};

/* Reads a record's body. False if it is malformed, or has an index that reaches its limit. */
bool items_decode(struct cursor *body, struct item_limits limits, struct capture_batch *batch);

struct item_encoder;

struct item_encoder *item_encoder_new(void);
void item_encoder_free(struct item_encoder *encoder);
/* Returns false if the batch is now full, and must be taken. */
bool item_encoder_add(struct item_encoder *encoder, const struct capture_item *item);
size_t item_encoder_size(const struct item_encoder *encoder);
/* Moves the batch to `body`. Returns false if it is empty. */
bool item_encoder_take(struct item_encoder *encoder, GString *body);

/* Its length with the part before the capture's start. A flow must have been stretched. */
static inline int64_t item_whole_ns(const struct capture_item *item)
{
	uint64_t length_ns = item->end_ns - MIN(item->start_ns, item->end_ns);

	return (int64_t)MIN(MIN(length_ns, INT64_MAX) + MIN(item->age_ns, INT64_MAX), INT64_MAX);
}

/* If this point completes a flow, makes it reach back to the flow's begin and returns true. */
static inline bool item_stretch_flow(struct capture_item *point)
{
	if (!(point->flags & ITEM_LAST) || !point->age_ns)
		return false;
	point->start_ns = point->end_ns - MIN(point->age_ns, point->end_ns);
	point->age_ns -= point->end_ns - point->start_ns;
	return true;
}

/* The level at which a counter enters a period. The program did not set it there. */
static inline bool item_is_carried_over(const struct capture_item *item)
{
	return item->kind == ITEM_COUNTER && !item->end_ns;
}

/* Whether `item` is the longer one, or for counters, the later. */
static inline bool item_outdoes(enum item_kind kind, const struct capture_item *item,
				const struct capture_item *other)
{
	return kind == ITEM_COUNTER ? item->end_ns >= other->end_ns :
				      item_whole_ns(item) > item_whole_ns(other);
}
