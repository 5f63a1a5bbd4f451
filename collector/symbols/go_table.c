#include "collector/symbols/go_table.h"

#define MAGIC_SINCE_1_18 0xfffffff0
#define MAGIC_SINCE_1_20 0xfffffff1

/* In runtime.moduledata, counted in words. */
enum { MODULE_HEADER = 0, MODULE_TEXT = 22 };

/* The three structs follow Go's runtime/symtab.go and runtime2.go. */
struct go_header {
	uint32_t magic;
	uint8_t padding[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, text;
	uint64_t names, units, files, values, functions; /* offsets from the header */
};

struct go_entry {
	uint32_t start, function;
};

struct go_function {
	uint32_t start, name, arguments, defer_return;
	uint32_t frame_sizes, files, lines; /* offsets of tables of values */
	uint32_t table_count, first_file;
};

struct go_table {
	struct cursor bytes;
	struct go_header header;
};

static struct cursor cursor_at(const struct go_table *table, uint64_t base, uint64_t offset)
{
	struct cursor cursor = table->bytes;

	cursor_take(&cursor, base);
	cursor_take(&cursor, offset);
	return cursor;
}

static bool read_at(const struct go_table *table, uint64_t base, uint64_t offset, size_t size,
		    void *ret)
{
	struct cursor cursor = cursor_at(table, base, offset);

	return cursor_read(&cursor, size, ret);
}

static const char *string_at(const struct go_table *table, uint64_t base, uint64_t offset)
{
	struct cursor cursor = cursor_at(table, base, offset);

	return cursor_string(&cursor);
}

/* Since Go 1.26 only the module's own description says where its code starts. */
static uint64_t read_module_text(struct elf_file *file, uint64_t header_address)
{
	struct cursor module = elf_section_bytes(elf_file_section(file, ".go.module"));
	uint64_t words[MODULE_TEXT + 1];

	if (!cursor_read(&module, sizeof(words), words) || words[MODULE_HEADER] != header_address)
		return 0;
	return words[MODULE_TEXT];
}

struct go_table *go_table_read(struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".gopclntab") ?:
				   elf_file_section(file, ".data.rel.ro.gopclntab");
	struct go_table table = { .bytes = elf_section_bytes(section) };
	struct go_header *header = &table.header;
	GElf_Shdr section_header;

	if (!gelf_getshdr(section, &section_header) ||
	    !read_at(&table, 0, 0, sizeof(*header), header) ||
	    (header->magic != MAGIC_SINCE_1_18 && header->magic != MAGIC_SINCE_1_20) ||
	    header->pointer_size != sizeof(uint64_t) || header->function_count > UINT32_MAX)
		return NULL;
	if (!header->text)
		header->text = read_module_text(file, section_header.sh_addr);
	return header->text ? g_memdup2(&table, sizeof(table)) : NULL;
}

void go_table_free(struct go_table *table)
{
	g_free(table);
}

/* The last function that starts at or before `offset`. */
static bool find_function(const struct go_table *table, uint64_t offset, struct go_function *ret)
{
	uint64_t low = 0, high = table->header.function_count;
	struct go_entry entry, found = { 0 };

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (read_at(table, table->header.functions, middle * sizeof(entry), sizeof(entry),
			    &entry) &&
		    entry.start <= offset) {
			found = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low && read_at(table, table->header.functions, found.function, sizeof(*ret), ret);
}

/* A table of values is pairs of a change and the stretch of code that it holds for. -1 beyond. */
static int32_t find_value(const struct go_table *table, uint32_t values, uint64_t offset)
{
	struct cursor pairs = cursor_at(table, table->header.values, values);
	uint32_t value = UINT32_MAX;

	for (uint64_t end = 0; values;) {
		uint32_t change = (uint32_t)cursor_signed(&pairs);

		if (!change && end)
			break;
		value += change;
		end += cursor_varint(&pairs) * table->header.instruction_size;
		if (pairs.failed)
			break;
		if (offset < end)
			return (int32_t)value;
	}
	return -1;
}

static const char *find_source(const struct go_table *table, const struct go_function *function,
			       uint64_t offset)
{
	int32_t number = find_value(table, function->files, offset);
	uint32_t name;

	if (number < 0 ||
	    !read_at(table, table->header.units,
		     ((uint64_t)function->first_file + number) * sizeof(name), sizeof(name), &name))
		return NULL;
	return string_at(table, table->header.files, name);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct symbol_place *place)
{
	struct go_function function;
	uint64_t offset = address - table->header.text;

	if (address < table->header.text || !find_function(table, offset, &function))
		return false;
	offset -= function.start;

	/* A function states no size, but its lines end where it does. */
	int32_t line = find_value(table, function.lines, offset);
	const char *name = string_at(table, table->header.names, function.name);

	if (line < 0 || !name || !*name)
		return false;
	*place = (struct symbol_place){ .name = name,
					.source = find_source(table, &function, offset),
					.line = line };
	return true;
}
