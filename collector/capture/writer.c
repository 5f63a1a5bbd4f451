#include "collector/capture/writer.h"

#include <errno.h>

#include "collector/base/error.h"
#include "collector/base/io.h"
#include "collector/capture/encode.h"
#include "collector/capture/format.h"
#include "collector/capture/framing.h"
#include "collector/capture/items.h"
#include "collector/capture/translator.h"

enum { FLUSH_SIZE = 1 << 20 };

/* The body of a record that holds many entries. */
struct batch {
	GString *bytes;
	uint32_t count;
};

struct capture_writer {
	struct translator *translator; /* if it has one, that has the rest */
	int fd;
	int failure; /* the errno of the write that failed */
	uint64_t file_size;
	GString *chunk, *body, *packed;
	struct batch nodes, accounts, samples, stretches, rows;
	uint64_t last_stretch_us;	   /* of the batch */
	struct capture_sample last_sample; /* of the batch */
	uint32_t last_row_account;
	struct batch account_scopes;
	struct item_encoder *items;
	uint32_t last_index[CAPTURE_KINDS];
};

/* Moves `body` into the chunk. */
static void put_record(struct capture_writer *writer, enum capture_kind kind, GString *body)
{
	put_varint(writer->chunk, kind);
	put_varint(writer->chunk, body->len);
	g_string_append_len(writer->chunk, body->str, (gssize)body->len);
	g_string_truncate(body, 0);
}

static void put_batch(struct capture_writer *writer, enum capture_kind kind, struct batch *batch)
{
	if (batch->count)
		put_record(writer, kind, batch->bytes);
	batch->count = 0;
}

/* Writes the nodes that an entry may refer to, and what goes with them. */
static void put_batches(struct capture_writer *writer)
{
	put_batch(writer, CAPTURE_NODE, &writer->nodes);
	put_batch(writer, CAPTURE_ACCOUNT, &writer->accounts);
	put_batch(writer, CAPTURE_ACCOUNT_SCOPES, &writer->account_scopes);
	put_batch(writer, CAPTURE_SAMPLE, &writer->samples);
	writer->last_sample = (struct capture_sample){ 0 };
	put_batch(writer, CAPTURE_STRETCH, &writer->stretches);
	writer->last_stretch_us = 0;
}

static void flush_if_large(struct capture_writer *writer)
{
	if (writer->chunk->len >= FLUSH_SIZE)
		capture_writer_flush(writer, NULL);
}

void capture_writer_flush_if_large(struct capture_writer *writer)
{
	put_batches(writer);
	flush_if_large(writer);
}

struct capture_writer *capture_writer_new(int fd)
{
	struct capture_writer *writer = g_new0(struct capture_writer, 1);

	writer->fd = fd;
	writer->chunk = g_string_new(NULL);
	writer->body = g_string_new(NULL);
	writer->packed = g_string_new(NULL);
	writer->nodes.bytes = g_string_new(NULL);
	writer->accounts.bytes = g_string_new(NULL);
	writer->samples.bytes = g_string_new(NULL);
	writer->stretches.bytes = g_string_new(NULL);
	writer->rows.bytes = g_string_new(NULL);
	writer->account_scopes.bytes = g_string_new(NULL);
	writer->items = item_encoder_new();
	return writer;
}

struct capture_writer *capture_writer_resume(int fd, const struct capture *capture)
{
	uint32_t made_up = capture->place_count - capture->stored_place_count;
	struct capture_writer *writer = capture_writer_new(fd);

	writer->file_size = capture->file_size;
#define RESUME(id, NAME, name, plural) \
	writer->last_index[CAPTURE_##NAME] = capture->name##_count - 1;
	CAPTURE_TABLES(RESUME)
	RESUME(0, NODE, node, nodes)
	RESUME(0, ACCOUNT, account, accounts)
#undef RESUME
	writer->last_index[CAPTURE_FUNCTION] -= made_up;
	writer->last_index[CAPTURE_PLACE] -= made_up;
	return writer;
}

uint32_t capture_writer_count(const struct capture_writer *writer, enum capture_kind kind)
{
	return writer->translator ? translator_count(writer->translator, kind) :
				    writer->last_index[kind];
}

static const struct capture_writer *file_of(const struct capture_writer *writer)
{
	return writer->translator ? translator_file(writer->translator) : writer;
}

uint64_t capture_writer_size(const struct capture_writer *writer)
{
	return file_of(writer)->file_size;
}

uint64_t capture_writer_unflushed_size(const struct capture_writer *writer)
{
	const struct capture_writer *file = file_of(writer);

	return file->chunk->len + file->samples.bytes->len + file->stretches.bytes->len +
	       item_encoder_size(file->items);
}

uint64_t capture_writer_table_bytes(const struct capture_writer *writer)
{
	const struct capture_writer *file = file_of(writer);
	uint64_t bytes = 0;

	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		bytes += (uint64_t)file->last_index[kind] * format_tables[kind].entry_size;
	return bytes;
}

struct capture_writer *capture_writer_branch(const struct capture_writer *writer, int fd)
{
	struct capture_writer *branch = capture_writer_new(fd);

	branch->file_size = writer->file_size;
	memcpy(branch->last_index, writer->last_index, sizeof(branch->last_index));
	return branch;
}

struct translator *capture_writer_translator(struct capture_writer *writer)
{
	if (!writer->translator)
		*writer = (struct capture_writer){ .translator = translator_new(
							   g_memdup2(writer, sizeof(*writer))) };
	return writer->translator;
}

static inline bool is_diverted(struct capture_writer *writer, enum capture_kind kind,
			       const void *record)
{
	if (writer->translator)
		translator_put(writer->translator, kind, 0, record);
	return writer->translator;
}

void capture_writer_free(struct capture_writer *writer)
{
	if (writer->translator) {
		translator_free(writer->translator);
		g_free(writer);
		return;
	}
	g_string_free(writer->chunk, TRUE);
	g_string_free(writer->body, TRUE);
	g_string_free(writer->packed, TRUE);
	g_string_free(writer->nodes.bytes, TRUE);
	g_string_free(writer->accounts.bytes, TRUE);
	g_string_free(writer->samples.bytes, TRUE);
	g_string_free(writer->stretches.bytes, TRUE);
	g_string_free(writer->rows.bytes, TRUE);
	g_string_free(writer->account_scopes.bytes, TRUE);
	item_encoder_free(writer->items);
	g_free(writer);
}

static void put_field(GString *body, enum format_type type, const void *value)
{
	if (type == FORMAT_STRING) {
		const char *text = *(const char *const *)value ?: "";

		g_string_append_len(body, text, (gssize)strlen(text) + 1);
	} else if (type == FORMAT_COMMAND) {
		const struct capture_command *command = value;

		put_varint(body, command->size);
		g_string_append_len(body, command->bytes, command->size);
	} else if (type == FORMAT_U64 || type == FORMAT_TIME) {
		put_varint(body, *(const uint64_t *)value);
	} else {
		put_varint(body, *(const uint32_t *)value);
	}
}

void capture_encode_entry(GString *body, enum capture_kind kind, const void *entry)
{
	for (const struct format_field *field = format_tables[kind].fields; field->type; field++)
		put_field(body, field->type, (const char *)entry + field->offset);
}

uint32_t capture_put(struct capture_writer *writer, enum capture_kind kind, uint32_t index,
		     const void *entry)
{
	if (writer->translator)
		return translator_put(writer->translator, kind, index, entry);
	for (const struct format_field *field = format_tables[kind].fields; field->type; field++)
		if (field->target == CAPTURE_NODE || field->target == CAPTURE_ACCOUNT)
			put_batches(writer);
	if (!index)
		index = ++writer->last_index[kind];
	put_varint(writer->body, index);
	capture_encode_entry(writer->body, kind, entry);
	put_record(writer, kind, writer->body);
	flush_if_large(writer);
	return index;
}

static void batch_add_pair(struct batch *batch, uint32_t first, uint32_t second)
{
	put_varint(batch->bytes, first);
	put_varint(batch->bytes, second);
	batch->count++;
}

uint32_t capture_add_node(struct capture_writer *writer, struct capture_node node)
{
	if (writer->translator)
		return translator_put(writer->translator, CAPTURE_NODE, 0, &node);

	uint32_t index = ++writer->last_index[CAPTURE_NODE];

	batch_add_pair(&writer->nodes, index - node.parent, node.frame);
	return index;
}

uint32_t capture_add_account(struct capture_writer *writer, struct capture_account account)
{
	if (writer->translator)
		return translator_put(writer->translator, CAPTURE_ACCOUNT, 0, &account);
	batch_add_pair(&writer->accounts, account.thread, account.node);
	put_varint(writer->accounts.bytes, account.cause);
	if (account.scope)
		batch_add_pair(&writer->account_scopes, writer->last_index[CAPTURE_ACCOUNT] + 1,
			       account.scope);
	return ++writer->last_index[CAPTURE_ACCOUNT];
}

void capture_add_sample(struct capture_writer *writer, struct capture_sample sample)
{
	if (is_diverted(writer, CAPTURE_SAMPLE, &sample))
		return;

	struct capture_sample last = writer->last_sample;
	GString *bytes = writer->samples.bytes;

	put_varint(bytes, sample.event);
	put_varint(bytes, zigzag((int64_t)(sample.weight - last.weight)));
	put_varint(bytes, zigzag((int64_t)(sample.time_ns / 1000 - last.time_ns / 1000)));
	put_varint(bytes, zigzag((int64_t)sample.account - last.account));
	writer->samples.count++;
	writer->last_sample = sample;
}

void capture_add_stretch(struct capture_writer *writer, const struct capture_stretch *stretch)
{
	if (is_diverted(writer, CAPTURE_STRETCH, stretch))
		return;

	GString *bytes = writer->stretches.bytes;

	put_varint(bytes, stretch->event);
	put_varint(bytes, stretch->account);
	put_varint(bytes, zigzag((int64_t)(stretch->start_ns / 1000 - writer->last_stretch_us)));
	put_varint(bytes, stretch->length_ns / 1000);
	put_varint(bytes, stretch->weight);
	put_varint(bytes, stretch->count);
	put_varint(bytes, stretch->worst_ns);
	writer->stretches.count++;
	writer->last_stretch_us = stretch->start_ns / 1000;
}

static void put_items(struct capture_writer *writer)
{
	if (item_encoder_take(writer->items, writer->body))
		put_record(writer, CAPTURE_ITEMS, writer->body);
}

void capture_add_item(struct capture_writer *writer, const struct capture_item *item)
{
	if (is_diverted(writer, CAPTURE_ITEM, item))
		return;
	if (!item_encoder_add(writer->items, item)) {
		put_items(writer);
		flush_if_large(writer);
	}
}

void capture_add_holdings(struct capture_writer *writer, struct capture_snapshot snapshot,
			  const GArray *holdings)
{
	for (guint i = 0; i < holdings->len; i++) {
		snapshot.last_holding = capture_add_holding(
			writer, &g_array_index(holdings, struct capture_holding, i));
		snapshot.first_holding = snapshot.last_holding - i;
	}
	capture_add_snapshot(writer, &snapshot);
}

void capture_add_row(struct capture_writer *writer, const struct capture_heap_row *row)
{
	if (is_diverted(writer, CAPTURE_HEAP_ROW, row))
		return;
	row_encode(writer->rows.bytes, row, writer->last_row_account);
	writer->rows.count++;
	writer->last_row_account = row->account;
}

void capture_add_slice(struct capture_writer *writer, const struct capture_slice *slice)
{
	if (is_diverted(writer, CAPTURE_SLICE, slice))
		return;

	GString *body = writer->body;

	put_batches(writer);
	if (slice->pool)
		put_varint(body, slice->pool);
	put_varint(body, slice->start_ns);
	put_varint(body, slice->end_ns - slice->start_ns);
	put_varint(body, slice->peak_bytes);
	put_varint(body, slice->end_bytes);
	put_varint(body, slice->image_count);
	for (uint32_t i = 0; i < slice->image_count; i++) {
		const struct capture_heap_image *image = &slice->images[i];

		put_varint(body, image->image);
		put_varint(body, image->peak_bytes);
		put_varint(body, (image->counted_at_peak ? SLICE_COUNTED_AT_PEAK : 0) |
					 (image->counted_at_end ? SLICE_COUNTED_AT_END : 0));
	}
	put_varint(body, writer->rows.count);
	g_string_append_len(body, writer->rows.bytes->str, (gssize)writer->rows.bytes->len);
	g_string_truncate(writer->rows.bytes, 0);
	writer->rows.count = writer->last_row_account = 0;
	put_record(writer, slice->pool ? CAPTURE_POOL_SLICE : CAPTURE_SLICE, body);
	flush_if_large(writer);
}

/* Returns an errno, or 0. */
static int write_chunk(struct capture_writer *writer)
{
	if (writer->chunk->len > FORMAT_CHUNK_MAX)
		return EOVERFLOW;
	framing_put_chunk(writer->packed, writer->chunk, writer->file_size);
	writer->file_size += writer->packed->len;
	return io_write_all(writer->fd, writer->packed->str, writer->packed->len) ? 0 : errno;
}

/* A burst leaves the buffers far larger than what follows it needs. */
static void shrink_buffers(struct capture_writer *writer, size_t needed)
{
	GString **buffers[] = {
		&writer->chunk,		 &writer->packed,     &writer->body,
		&writer->accounts.bytes, &writer->rows.bytes, &writer->samples.bytes
	};

	for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++) {
		if (!(*buffers[i])->len &&
		    (*buffers[i])->allocated_len > MAX(needed * 4, FLUSH_SIZE / 2)) {
			g_string_free(*buffers[i], TRUE);
			*buffers[i] = g_string_new(NULL);
		}
	}
}

bool capture_writer_flush(struct capture_writer *writer, GError **error)
{
	if (writer->translator && !(writer = translator_file(writer->translator)))
		return true;
	put_batches(writer);
	put_items(writer);
	if (!writer->failure && writer->chunk->len)
		writer->failure = write_chunk(writer);

	size_t written = writer->chunk->len;

	g_string_truncate(writer->chunk, 0);
	g_string_truncate(writer->packed, 0);
	shrink_buffers(writer, written);
	return !writer->failure || error_set(error, "%s", g_strerror(writer->failure));
}
