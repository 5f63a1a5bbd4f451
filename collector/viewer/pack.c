#include "collector/viewer/pack.h"

#include "collector/base/gzip.h"
#include "collector/base/text.h"
#include "collector/capture/encode.h"

enum column_flag { COLUMN_DIFFERENCES = 1, COLUMN_TEXT = 2, COLUMN_WIDE = 4 };

struct pack {
	FILE *out, *base64, *gzip; /* each writes to the one before it */
	int base64_state, base64_saved;
};

struct column {
	const char *name;
	unsigned flags;
	int64_t last;
	GString *values;
};

struct pack_table {
	struct pack *pack;
	const char *name;
	char **specs;
	uint32_t row_count, column_count, next;
	struct column columns[];
};

static ssize_t write_base64(void *cookie, const char *bytes, size_t size)
{
	struct pack *pack = cookie;
	g_autofree char *text = g_malloc(size / 3 * 4 + 8);
	size_t length = g_base64_encode_step((const guchar *)bytes, size, FALSE, text,
					     &pack->base64_state, &pack->base64_saved);

	return fwrite(text, 1, length, pack->out) == length ? (ssize_t)size : 0;
}

struct pack *pack_begin(FILE *out)
{
	struct pack *pack = g_new0(struct pack, 1);

	pack->out = out;
	pack->base64 = fopencookie(pack, "w", (cookie_io_functions_t){ .write = write_base64 });
	if (!pack->base64)
		g_error("out of memory");
	pack->gzip = gzip_open(pack->base64);
	return pack;
}

void pack_end(struct pack *pack)
{
	char text[8];

	fclose(pack->gzip);
	fclose(pack->base64);
	fwrite(text, 1,
	       g_base64_encode_close(FALSE, text, &pack->base64_state, &pack->base64_saved),
	       pack->out);
	g_free(pack);
}

static void append_text(GString *bytes, const char *text)
{
	g_string_append_len(bytes, text, (gssize)strlen(text) + 1);
}

struct pack_table *pack_table_begin(struct pack *pack, const char *name, const char *columns)
{
	char **specs = g_strsplit(columns, " ", -1);
	uint32_t count = g_strv_length(specs);
	struct pack_table *table = g_malloc0(sizeof(*table) + count * sizeof(struct column));

	*table = (struct pack_table){ pack, name, specs, .column_count = count };
	for (uint32_t i = 0; i < count; i++) {
		unsigned flags = *specs[i] == '+' ? COLUMN_DIFFERENCES :
				 *specs[i] == '$' ? COLUMN_TEXT :
						    0;

		table->columns[i] = (struct column){ specs[i] + (flags != 0), flags,
						     .values = g_string_new(NULL) };
	}
	return table;
}

void pack_table_end(struct pack_table *table)
{
	g_autoptr(GString) head = g_string_new(NULL);

	g_assert(table->next == 0);
	append_text(head, table->name);
	put_varint(head, table->row_count);
	put_varint(head, table->column_count);
	for (uint32_t i = 0; i < table->column_count; i++) {
		struct column *column = &table->columns[i];

		append_text(head, column->name);
		put_varint(head, column->flags);
		put_varint(head, column->values->len);
		fwrite(head->str, 1, head->len, table->pack->gzip);
		fwrite(column->values->str, 1, column->values->len, table->pack->gzip);
		g_string_truncate(head, 0);
		g_string_free(column->values, TRUE);
	}
	g_strfreev(table->specs);
	g_free(table);
}

static struct column *next_column(struct pack_table *table)
{
	struct column *column = &table->columns[table->next];

	if (++table->next == table->column_count) {
		table->next = 0;
		table->row_count++;
	}
	return column;
}

void pack_numbers(struct pack_table *table, const int64_t *values, size_t count)
{
	for (const int64_t *value = values; value < values + count; value++) {
		struct column *column = next_column(table);
		uint64_t stored = (uint64_t)*value - (uint64_t)column->last;

		if (*value != (int32_t)*value)
			column->flags |= COLUMN_WIDE;
		if (column->flags & COLUMN_DIFFERENCES)
			column->last = *value;
		put_varint(column->values, zigzag((int64_t)stored));
	}
}

void pack_text(struct pack_table *table, const char *bytes)
{
	g_autofree char *escaped = text_escape(bytes ?: "", true);

	append_text(next_column(table)->values, escaped);
}

void pack_text_take(struct pack_table *table, char *bytes)
{
	pack_text(table, bytes);
	g_free(bytes);
}

uint32_t pack_row_count(const struct pack_table *table)
{
	return table->row_count;
}

void pack_real(struct pack_table *table, double value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	pack_text(table, g_ascii_dtostr(text, sizeof(text), value));
}
