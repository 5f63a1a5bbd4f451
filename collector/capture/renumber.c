#include "collector/capture/renumber.h"

union record {
#define AS_MEMBER(id, NAME, name, plural) struct capture_##name name;
	CAPTURE_TABLES(AS_MEMBER)
#undef AS_MEMBER
	struct capture_node node;
	struct capture_account account;
	struct capture_sample sample;
	struct capture_stretch stretch;
	struct capture_heap_row row;
	struct capture_slice slice;
	struct capture_item item;
};

static bool move_fields(const struct renumberer *renumberer, enum capture_kind kind, uint32_t index,
			union record *record)
{
	for (const struct format_field *field = format_fields_of(kind); field->type; field++) {
		void *value = (char *)record + field->offset;
		uint64_t *time_ns = value;
		uint32_t *link = value;
		enum capture_kind target = field->type == FORMAT_EARLIER ? kind : field->target;

		if (field->type == FORMAT_TIME)
			*time_ns -= MIN(*time_ns, renumberer->origin_ns);
		if (target && *link)
			*link = renumberer->map(renumberer->context, target, *link);
		if (field->type == FORMAT_EARLIER && index && *link >= index)
			*link = 0;
		if (field->type == FORMAT_OWNER && !*link)
			return false;
	}
	return true;
}

static void write_slice(const struct renumberer *renumberer, struct capture_writer *writer,
			struct capture_slice slice)
{
	g_autofree struct capture_heap_image *images =
		g_new(struct capture_heap_image, slice.image_count);
	uint32_t count = 0;

	for (uint32_t i = 0; i < slice.image_count; i++) {
		images[count] = slice.images[i];
		images[count].image =
			renumberer->map(renumberer->context, CAPTURE_IMAGE, slice.images[i].image);
		count += images[count].image != 0;
	}
	slice.images = images;
	slice.image_count = count;
	capture_add_slice(writer, &slice);
}

uint32_t renumber_write(const struct renumberer *renumberer, struct capture_writer *writer,
			enum capture_kind kind, uint32_t index, const void *record)
{
	union record copy;

	memcpy(&copy, record, format_tables[kind].entry_size);
	if (kind == CAPTURE_STRETCH && copy.stretch.start_ns < renumberer->origin_ns)
		copy.stretch.length_ns -=
			MIN(copy.stretch.length_ns, renumberer->origin_ns - copy.stretch.start_ns);
	if (kind == CAPTURE_ITEM && copy.item.kind != ITEM_FLOW &&
	    copy.item.start_ns < renumberer->origin_ns)
		copy.item.age_ns +=
			MIN(copy.item.end_ns, renumberer->origin_ns) - copy.item.start_ns;
	if (!move_fields(renumberer, kind, index, &copy))
		return 0;
	switch (kind) {
	case CAPTURE_NODE:
		return capture_add_node(writer, copy.node);
	case CAPTURE_ACCOUNT:
		return capture_add_account(writer, copy.account);
	case CAPTURE_SAMPLE:
		capture_add_sample(writer, copy.sample);
		return 1;
	case CAPTURE_STRETCH:
		capture_add_stretch(writer, &copy.stretch);
		return 1;
	case CAPTURE_HEAP_ROW:
		capture_add_row(writer, &copy.row);
		return 1;
	case CAPTURE_SLICE:
		write_slice(renumberer, writer, copy.slice);
		return 1;
	case CAPTURE_ITEM:
		if (!copy.item.thread && copy.item.kind != ITEM_MARKER)
			return 0;
		capture_add_item(writer, &copy.item);
		return 1;
	default:
		return capture_put(writer, kind, index, &copy);
	}
}
