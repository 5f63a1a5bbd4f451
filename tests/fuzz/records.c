#include "collector/capture/encode.h"
#include "tests/fuzz/captures.h"
#include "tests/unit/chunks.h"

GByteArray *captures_pack(struct cursor records)
{
	GByteArray *file = file_new();

	while (cursor_left(&records)) {
		struct cursor chunk = fuzz_next_piece(&records);

		file_add_chunk(file, chunk.next, cursor_left(&chunk));
	}
	return file;
}

GByteArray *captures_load(const char *path)
{
	char *bytes;
	size_t size;

	g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	return g_byte_array_new_take((uint8_t *)bytes, size);
}

struct record_span {
	guint start, size_start, body, end;
};

/* One of the whole records, or else an empty span. The more fields it has, the likelier. */
static struct record_span pick_record(const GByteArray *input, GRand *random)
{
	struct cursor cursor = cursor_over(input->data, input->len);
	struct record_span picked = { 0 }, span;
	guint weights = 0;

	for (cursor_take(&cursor, CHOICE_BYTES); cursor_left(&cursor);) {
		span.start = (guint)(cursor.next - input->data);
		cursor_varint(&cursor);
		span.size_start = (guint)(cursor.next - input->data);

		uint64_t size = cursor_varint(&cursor);

		span.body = (guint)(cursor.next - input->data);
		if (!cursor_take(&cursor, size) || cursor.failed)
			break;
		span.end = span.body + (guint)size;
		weights += MIN(size, 100);
		if (size && g_rand_int(random) % weights < MIN(size, 100))
			picked = span;
	}
	return picked;
}

static void put_number(GByteArray *input, guint at, guint end, uint64_t number)
{
	uint8_t bytes[VARINT_MAX];

	fuzz_splice(input, at, end - at, bytes, (guint)(encode_varint(bytes, number) - bytes));
}

/* Gives a field another value, and its record the new size. */
static void change_field(GByteArray *input, struct record_span span, GRand *random)
{
	guint at = span.body + g_rand_int(random) % (span.end - span.body), end,
	      length = input->len;

	while (at > span.body && input->data[at - 1] & 0x80)
		at--;
	for (end = at + 1; end < span.end && input->data[end - 1] & 0x80;)
		end++;
	put_number(input, at, end, fuzz_number(random));
	put_number(input, span.size_start, span.body, span.end - span.body + input->len - length);
}

void captures_mutate(GByteArray *input, GRand *random)
{
	struct record_span span = pick_record(input, random);
	unsigned way = g_rand_int(random) % 16;

	if (!span.end || way < 3)
		input->data[way % MIN(input->len, CHOICE_BYTES)] = (uint8_t)g_rand_int(random);
	else if (way == 3)
		fuzz_splice(input, span.start, span.end - span.start, NULL, 0);
	else if (way == 4)
		fuzz_splice(input, input->len, 0, input->data + span.start, span.end - span.start);
	else
		change_field(input, span, random);
}
