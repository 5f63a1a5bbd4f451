#include "collector/symbols/line_table.h"

#include <dwarf.h>

#include "collector/symbols/dwarf_cursor.h"

/* A directory or a file. */
struct path_entry {
	const char *name;
	uint64_t directory;
	const char *path; /* joined on first use */
};

struct row {
	uint32_t offset; /* from the start of the sequence */
	struct source_line source;
};

/* The rows of a stretch of contiguous code, in order of address. */
struct sequence {
	uint32_t first_row, end_row;
};

struct line_table {
	struct names *names;
	const char *compile_directory;
	GArray *directories, *files; /* struct path_entry */
	GArray *sequences;
	struct range_map extents; /* to indexes of `sequences` */
	struct row *rows;
	uint32_t row_count, row_capacity;
};

struct parser {
	struct line_table *table;
	const struct dwarf_file *file;
	size_t offset_size;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;

	uint64_t address, sequence_start;
	uint32_t sequence_first_row;
	struct source_line source;
};

static const char *string_at(struct cursor strings, uint64_t offset)
{
	return offset < cursor_left(&strings) ? (const char *)strings.next + offset : NULL;
}

static void read_field(const struct parser *parser, struct cursor *header, uint64_t form,
		       const char **text, uint64_t *number)
{
	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(header);
		break;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		*text = string_at(form == DW_FORM_strp ? parser->file->strings :
							 parser->file->line_strings,
				  cursor_fixed(header, parser->offset_size));
		break;
	case DW_FORM_udata:
		*number = cursor_varint(header);
		break;
	case DW_FORM_data1:
		*number = cursor_fixed(header, 1);
		break;
	case DW_FORM_data2:
		*number = cursor_fixed(header, 2);
		break;
	case DW_FORM_data4:
		*number = cursor_fixed(header, 4);
		break;
	case DW_FORM_data8:
		*number = cursor_fixed(header, 8);
		break;
	case DW_FORM_data16:
		cursor_take(header, 16);
		break;
	case DW_FORM_block:
		cursor_take(header, cursor_varint(header));
		break;
	default:
		cursor_fail(header);
	}
}

/* DWARF 5 describes the fields of an entry, then lists the entries. */
static void read_entries(const struct parser *parser, struct cursor *header, GArray *entries)
{
	unsigned field_count = cursor_fixed(header, 1);
	struct cursor layout = *header;

	for (unsigned i = 0; i < 2 * field_count; i++)
		cursor_varint(header);
	for (uint64_t left = cursor_varint(header); left && field_count && !header->failed;
	     left--) {
		struct path_entry entry = { 0 };
		struct cursor fields = layout;

		for (unsigned i = 0; i < field_count; i++) {
			uint64_t content = cursor_varint(&fields), number = 0;
			const char *text = NULL;

			read_field(parser, header, cursor_varint(&fields), &text, &number);
			if (content == DW_LNCT_path)
				entry.name = text;
			else if (content == DW_LNCT_directory_index)
				entry.directory = number;
		}
		g_array_append_val(entries, entry);
	}
}

/* Before DWARF 5 both lists count from 1, and end with an empty name. */
static void read_old_entries(struct line_table *table, struct cursor *header)
{
	struct path_entry entry = { 0 };

	g_array_append_val(table->files, entry);
	entry.name = table->compile_directory;
	do
		g_array_append_val(table->directories, entry);
	while ((entry.name = cursor_string(header)) && *entry.name);

	while ((entry.name = cursor_string(header)) && *entry.name) {
		entry.directory = cursor_varint(header);
		cursor_varint(header); /* modification time */
		cursor_varint(header); /* size */
		g_array_append_val(table->files, entry);
	}
}

static bool read_header(struct parser *parser, struct cursor *program)
{
	unsigned version = cursor_fixed(program, 2);

	if (version < 2 || version > 5)
		return false;
	if (version >= 5)
		cursor_take(program, 2); /* address and segment sizes */

	struct cursor header = cursor_split(program, cursor_fixed(program, parser->offset_size));

	parser->instruction_size = cursor_fixed(&header, 1);
	cursor_take(&header, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */
	parser->line_base = (int8_t)cursor_fixed(&header, 1);
	parser->line_range = cursor_fixed(&header, 1);
	parser->opcode_base = cursor_fixed(&header, 1);
	parser->operand_counts = cursor_take(&header, parser->opcode_base - 1);
	if (version >= 5) {
		read_entries(parser, &header, parser->table->directories);
		read_entries(parser, &header, parser->table->files);
	} else {
		read_old_entries(parser->table, &header);
	}
	return !header.failed && parser->line_range;
}

static void add_row(struct parser *parser)
{
	struct line_table *table = parser->table;
	struct row row = { parser->address - parser->sequence_start, parser->source };

	if (table->row_count == parser->sequence_first_row) {
		parser->sequence_start = parser->address;
		row.offset = 0;
	} else if (table->rows[table->row_count - 1].offset == row.offset) {
		table->row_count--; /* the last row for an address describes its instruction */
	}
	if (table->row_count == table->row_capacity) {
		table->row_capacity = MAX(256, 2 * table->row_capacity);
		table->rows = g_renew(struct row, table->rows, table->row_capacity);
	}
	table->rows[table->row_count++] = row;
}

static void begin_sequence(struct parser *parser)
{
	parser->address = 0;
	parser->source = (struct source_line){ .file = 1, .line = 1 };
	parser->sequence_first_row = parser->table->row_count;
}

static void end_sequence(struct parser *parser)
{
	struct line_table *table = parser->table;
	struct sequence sequence = { parser->sequence_first_row, table->row_count };

	if (sequence.first_row < sequence.end_row &&
	    dwarf_file_has_code_at(parser->file, parser->sequence_start)) {
		range_map_add(&table->extents, parser->sequence_start, parser->address,
			      table->sequences->len);
		g_array_append_val(table->sequences, sequence);
	} else {
		table->row_count = sequence.first_row;
	}
	begin_sequence(parser);
}

static void run_extended(struct parser *parser, struct cursor operation)
{
	unsigned opcode = cursor_fixed(&operation, 1);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(parser);
	else if (opcode == DW_LNE_set_address)
		parser->address = cursor_fixed(&operation, cursor_left(&operation));
}

static void advance(struct parser *parser, uint64_t instructions)
{
	parser->address += instructions * parser->instruction_size;
}

static void run_standard(struct parser *parser, struct cursor *program, unsigned opcode)
{
	switch (opcode) {
	case 0:
		run_extended(parser, cursor_split(program, cursor_varint(program)));
		break;
	case DW_LNS_copy:
		add_row(parser);
		break;
	case DW_LNS_advance_pc:
		advance(parser, cursor_varint(program));
		break;
	case DW_LNS_advance_line:
		parser->source.line += (uint32_t)cursor_sleb128(program);
		break;
	case DW_LNS_set_file:
		parser->source.file = cursor_varint(program);
		break;
	case DW_LNS_const_add_pc:
		advance(parser, (UINT8_MAX - parser->opcode_base) / parser->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		parser->address += cursor_fixed(program, 2);
		break;
	default:
		for (unsigned i = 0; i < parser->operand_counts[opcode - 1]; i++)
			cursor_varint(program);
	}
}

static void run_program(struct parser *parser, struct cursor program)
{
	begin_sequence(parser);
	while (cursor_left(&program)) {
		unsigned opcode = cursor_fixed(&program, 1);

		if (opcode < parser->opcode_base) {
			run_standard(parser, &program, opcode);
			continue;
		}
		opcode -= parser->opcode_base;
		advance(parser, opcode / parser->line_range);
		parser->source.line += parser->line_base + opcode % parser->line_range;
		add_row(parser);
	}
}

struct line_table *line_table_read(const struct dwarf_file *file, Dwarf_Die *unit,
				   struct names *names)
{
	struct line_table *table = g_new0(struct line_table, 1);
	struct parser parser = { .table = table, .file = file };
	struct cursor section = file->lines;
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	table->names = names;
	table->compile_directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	table->directories = g_array_new(FALSE, FALSE, sizeof(struct path_entry));
	table->files = g_array_new(FALSE, FALSE, sizeof(struct path_entry));
	table->sequences = g_array_new(FALSE, FALSE, sizeof(struct sequence));
	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
		return table;
	cursor_take(&section, offset);

	struct cursor program = cursor_dwarf_table(&section, &parser.offset_size);

	if (read_header(&parser, &program))
		run_program(&parser, program);
	table->rows = g_renew(struct row, table->rows, table->row_count);
	range_map_sort(&table->extents);
	return table;
}

void line_table_free(struct line_table *table)
{
	g_array_unref(table->directories);
	g_array_unref(table->files);
	g_array_unref(table->sequences);
	range_map_deinit(&table->extents);
	g_free(table->rows);
	g_free(table);
}

bool line_table_find(const struct line_table *table, uint64_t address, struct source_line *ret)
{
	const struct range *extent = range_map_find(&table->extents, address);

	if (!extent)
		return false;
	/* lld keeps the lines of every function that it merges, but the code of only the first. */
	for (const struct range *twin = extent; twin && twin->start == extent->start;
	     twin = range_map_next(&table->extents, twin, address))
		extent = twin;

	struct sequence rows = g_array_index(table->sequences, struct sequence, extent->value);

	while (rows.end_row - rows.first_row > 1) {
		uint32_t middle = rows.first_row + (rows.end_row - rows.first_row) / 2;

		if (table->rows[middle].offset <= address - extent->start)
			rows.first_row = middle;
		else
			rows.end_row = middle;
	}
	*ret = table->rows[rows.first_row].source;
	return true;
}

static void prepend_directory(GString *path, const char *directory)
{
	if (g_path_is_absolute(path->str) || !directory || !*directory ||
	    g_str_equal(directory, "."))
		return;
	if (g_str_has_prefix(path->str, "./"))
		g_string_erase(path, 0, 2);
	if (!g_str_has_suffix(directory, "/"))
		g_string_prepend_c(path, '/');
	g_string_prepend(path, directory);
}

const char *line_table_path(struct line_table *table, uint32_t file)
{
	if (file >= table->files->len)
		return NULL;

	struct path_entry *entry = &g_array_index(table->files, struct path_entry, file);

	if (entry->path || !entry->name)
		return entry->path;

	g_autoptr(GString) path = g_string_new(entry->name);

	if (entry->directory < table->directories->len)
		prepend_directory(
			path, g_array_index(table->directories, struct path_entry, entry->directory)
				      .name);
	if (table->compile_directory && g_path_is_absolute(table->compile_directory))
		prepend_directory(path, table->compile_directory);
	entry->path = names_intern(table->names, path->str);
	return entry->path;
}
