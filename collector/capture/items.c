#include "collector/capture/items.h"

#include <math.h>

#include "collector/capture/encode.h"

enum {
	BATCH_SIZE = 128 << 10,
	SHAPE_SLOTS = 2 * ITEM_SHAPES_MAX,
	ITEM_NUMBERS_MAX = 16,
	RECENT_SLOTS = 256
};

/* A form has the kind, these, and then the item's own flags. */
enum {
	FORM_KIND_MASK = 7,
	FORM_FOLLOWS = 1 << 3, /* its time is that of its start, which makes a smaller number */
	FORM_HAS_LENGTH = 1 << 4,
	FORM_HAS_SELF = 1 << 5,
	FORM_HAS_TEXT = 1 << 6,
	FORM_HAS_ID = 1 << 7,
	FORM_HAS_AGE = 1 << 8,
	FORM_HAS_NUMBER = 1 << 9,
	FORM_HAS_REAL = 1 << 10,
	FORM_FLAGS_SHIFT = 11,
};

struct item_encoder {
	GString *bytes;
	uint64_t time_ns;
	uint32_t shape_count;
	uint16_t slots[SHAPE_SLOTS];   /* a shape's number, or 0 */
	uint16_t recent[RECENT_SLOTS]; /* the same, by scope: mostly right, and found at once */
	struct item_shape shapes[ITEM_SHAPES_MAX];
};

struct item_encoder *item_encoder_new(void)
{
	struct item_encoder *encoder = g_new0(struct item_encoder, 1);

	encoder->bytes = g_string_new(NULL);
	return encoder;
}

void item_encoder_free(struct item_encoder *encoder)
{
	g_string_free(encoder->bytes, TRUE);
	g_free(encoder);
}

static __attribute__((noinline)) uint8_t *encode_new_shape(struct item_encoder *encoder,
							   uint8_t *out, uint32_t form,
							   const struct capture_item *item)
{
	const uint32_t fields[] = { form,	 item->thread, item->origin, item->name,
				    item->track, item->scope,  item->depth };

	memcpy(&encoder->shapes[encoder->shape_count++], fields, sizeof(struct item_shape));
	*out++ = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		out = encode_varint(out, fields[i]);
	return out;
}

/* Field by field: the caller has only just stored them, and a wider load would have to wait. */
static inline bool has_shape(const struct capture_item *item, uint32_t form,
			     const struct item_shape *shape)
{
	return shape->form == form && shape->scope == item->scope &&
	       shape->thread == item->thread && shape->origin == item->origin &&
	       shape->name == item->name && shape->track == item->track &&
	       shape->depth == item->depth;
}

static __attribute__((noinline)) uint8_t *encode_shape(struct item_encoder *encoder, uint8_t *out,
						       uint32_t form,
						       const struct capture_item *item)
{
	uint32_t hash = form * 0x9e3779b1 + item->thread * 0x85ebca6b + item->origin * 0xc2b2ae35 +
			item->name * 0x27d4eb2f + item->track * 0x165667b1 +
			item->scope * 0xd3a2646d + item->depth * 0xfd7046c5;
	uint16_t *slot, *recent = &encoder->recent[item->scope % RECENT_SLOTS];

	for (hash >>= 20; *(slot = &encoder->slots[hash % SHAPE_SLOTS]); hash++)
		if (has_shape(item, form, &encoder->shapes[*slot - 1]))
			return encode_varint(out, *recent = *slot);
	*recent = *slot = (uint16_t)(encoder->shape_count + 1);
	return encode_new_shape(encoder, out, form, item);
}

/* Most counters count, and a whole number is shorter. */
static bool is_whole(double value)
{
	return fabs(value) < 0x1p53 && value == (double)(int64_t)value;
}

/* All that most zones have. `form` has the bits of what the caller will add. */
static inline __attribute__((always_inline)) uint8_t *encode_times(struct item_encoder *encoder,
								   uint8_t *out, uint32_t form,
								   const struct capture_item *item)
{
	uint64_t length_ns = item->end_ns - item->start_ns, inner_ns = item->inner_ns;
	bool follows = item->start_ns >= encoder->time_ns;
	uint64_t step = follows ? item->start_ns - encoder->time_ns :
				  zigzag((int64_t)(item->end_ns - encoder->time_ns));
	uint32_t recent = encoder->recent[item->scope % RECENT_SLOTS];

	encoder->time_ns = item->end_ns;
	form |= item->kind | item->flags << FORM_FLAGS_SHIFT | (follows ? FORM_FOLLOWS : 0) |
		(length_ns ? FORM_HAS_LENGTH : 0) | (inner_ns ? FORM_HAS_SELF : 0);
	out = recent && has_shape(item, form, &encoder->shapes[recent - 1]) ?
		      encode_varint(out, recent) :
		      encode_shape(encoder, out, form, item);
	out = encode_varint(out, step);
	if (length_ns)
		out = encode_varint(out, length_ns);
	return inner_ns ? encode_varint(out, length_ns - MIN(inner_ns, length_ns)) : out;
}

static __attribute__((noinline)) uint8_t *encode_with_extras(struct item_encoder *encoder,
							     const struct capture_item *item)
{
	size_t text_size = item->text ? strlen(item->text) + 1 : 0;
	uint8_t *out =
		buffer_reserve(encoder->bytes, (size_t)ITEM_NUMBERS_MAX * VARINT_MAX + text_size);
	bool is_counter = item->kind == ITEM_COUNTER,
	     is_real = is_counter && !is_whole(item->level);
	int64_t number = !is_counter ? item->value : is_real ? 0 : (int64_t)item->level;
	uint32_t form = (text_size ? FORM_HAS_TEXT : 0) | (item->id ? FORM_HAS_ID : 0) |
			(item->age_ns ? FORM_HAS_AGE : 0) | (number ? FORM_HAS_NUMBER : 0) |
			(is_real ? FORM_HAS_REAL : 0);

	out = encode_times(encoder, out, form, item);
	if (text_size)
		out = mempcpy(out, item->text, text_size);
	if (item->id)
		out = encode_varint(out, item->id);
	if (item->age_ns)
		out = encode_varint(out, item->age_ns);
	if (number)
		out = encode_varint(out, zigzag(number));
	return is_real ? mempcpy(out, &item->level, sizeof(item->level)) : out;
}

bool item_encoder_add(struct item_encoder *encoder, const struct capture_item *item)
{
	GString *bytes = encoder->bytes;

	if (item->kind == ITEM_COUNTER ||
	    ((uintptr_t)item->text | item->id | item->age_ns | (uint64_t)item->value))
		buffer_commit(bytes, encode_with_extras(encoder, item));
	else
		buffer_commit(bytes, encode_times(encoder,
						  buffer_reserve(bytes, (size_t)ITEM_NUMBERS_MAX *
										VARINT_MAX),
						  0, item));
	return bytes->len < BATCH_SIZE && encoder->shape_count < ITEM_SHAPES_MAX;
}

size_t item_encoder_size(const struct item_encoder *encoder)
{
	return encoder->bytes->len;
}

bool item_encoder_take(struct item_encoder *encoder, GString *body)
{
	if (!encoder->bytes->len)
		return false;
	g_string_append_len(body, encoder->bytes->str, (gssize)encoder->bytes->len);
	g_string_truncate(encoder->bytes, 0);
	memset(encoder->slots, 0, sizeof(encoder->slots));
	memset(encoder->recent, 0, sizeof(encoder->recent));
	encoder->time_ns = encoder->shape_count = 0;
	return true;
}

void capture_items_begin(struct capture_items *items, const struct capture_batch *batch)
{
	items->cursor = cursor_over(batch->bytes, batch->size);
	items->time_ns = items->shape_count = 0;
}

static __attribute__((noinline)) uint32_t decode_shape(struct capture_items *items)
{
	uint32_t fields[sizeof(struct item_shape) / sizeof(uint32_t)];

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		fields[i] = cursor_index(&items->cursor, UINT32_MAX);
	if (items->shape_count == ITEM_SHAPES_MAX)
		cursor_fail(&items->cursor);
	else
		memcpy(&items->shapes[items->shape_count++], fields, sizeof(fields));
	return items->shape_count;
}

static __attribute__((noinline)) void decode_extras(struct cursor *cursor, uint32_t form,
						    struct capture_item *item)
{
	if (form & FORM_HAS_TEXT)
		item->text = cursor_string(cursor);
	if (form & FORM_HAS_ID)
		item->id = cursor_varint(cursor);
	if (form & FORM_HAS_AGE)
		item->age_ns = cursor_varint(cursor);
	if (form & FORM_HAS_NUMBER && item->kind == ITEM_COUNTER)
		item->level = (double)cursor_signed(cursor);
	else if (form & FORM_HAS_NUMBER)
		item->value = cursor_signed(cursor);
	if (form & FORM_HAS_REAL)
		cursor_read(cursor, sizeof(item->level), &item->level);
}

bool capture_items_next(struct capture_items *items, struct capture_item *item)
{
	if (!cursor_left(&items->cursor))
		return false;

	uint32_t number =
		cursor_index(&items->cursor, items->shape_count + 1) ?: decode_shape(items);
	const struct item_shape *shape = &items->shapes[number - 1];
	struct cursor cursor = items->cursor;
	uint32_t form = shape->form;
	uint64_t step =
		form & FORM_FOLLOWS ? cursor_varint(&cursor) : (uint64_t)cursor_signed(&cursor);
	uint64_t length_ns = form & FORM_HAS_LENGTH ? cursor_varint(&cursor) : 0;
	uint64_t self_ns = form & FORM_HAS_SELF ? cursor_varint(&cursor) : length_ns;

	items->time_ns += step + (form & FORM_FOLLOWS ? length_ns : 0);
	if (self_ns > length_ns || length_ns > items->time_ns || items->time_ns > INT64_MAX)
		cursor_fail(&cursor);
	items->cursor = cursor;
	item->kind = form & FORM_KIND_MASK;
	item->flags = form >> FORM_FLAGS_SHIFT;
	item->thread = shape->thread;
	item->origin = shape->origin;
	item->name = shape->name;
	item->track = shape->track;
	item->scope = shape->scope;
	item->depth = shape->depth;
	item->start_ns = items->time_ns - length_ns;
	item->end_ns = items->time_ns;
	item->inner_ns = length_ns - self_ns;
	item->id = item->age_ns = 0;
	item->value = 0;
	item->level = 0;
	item->text = NULL;
	if (form & (FORM_HAS_TEXT | FORM_HAS_ID | FORM_HAS_AGE | FORM_HAS_NUMBER | FORM_HAS_REAL))
		decode_extras(&items->cursor, form, item);
	return !items->cursor.failed;
}

static bool shape_is_valid(const struct item_shape *shape, struct item_limits limits)
{
	uint32_t kind = shape->form & FORM_KIND_MASK;

	return kind < ITEM_KINDS && shape->thread < limits.threads &&
	       shape->origin < limits.threads && shape->name < limits.tags &&
	       shape->track < limits.tags && shape->scope < limits.scopes &&
	       shape->depth < CAPTURE_ZONE_DEPTH_MAX &&
	       (kind == ITEM_MARKER ? shape->form & FORM_HAS_TEXT : shape->thread);
}

bool items_decode(struct cursor *body, struct item_limits limits, struct capture_batch *batch)
{
	struct capture_items items;
	struct capture_item item;

	*batch = (struct capture_batch){ .start_ns = UINT64_MAX,
					 .bytes = body->next,
					 .size = (uint32_t)cursor_left(body) };
	capture_items_begin(&items, batch);
	while (capture_items_next(&items, &item)) {
		batch->start_ns = MIN(batch->start_ns, item.start_ns);
		batch->end_ns = MAX(batch->end_ns, item.end_ns);
		batch->kinds |= 1u << item.kind;
	}
	for (uint32_t i = 0; i < items.shape_count; i++)
		if (!shape_is_valid(&items.shapes[i], limits))
			return false;
	return batch->kinds && !items.cursor.failed;
}
