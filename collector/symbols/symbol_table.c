#include "collector/symbols/symbol_table.h"

#include "collector/symbols/range_map.h"

enum { VERSION_HIDDEN = 0x8000 };

struct symbol {
	const char *linkage_name;
	bool is_local, is_weak, is_indirect;
	bool is_old_version;
};

struct symbol_table {
	struct names *names;
	GArray *symbols;
	struct range_map extents, variables; /* to indexes of `symbols` */
	/* For each extent, the name it resolved to. Allocated when the extents are sorted. */
	const struct function_name **resolved;
	bool has_sorted_variables;
	GHashTable *public_aliases; /* internal name to linkage name; built on first use */
};

struct symbol_table *symbol_table_new(struct names *names)
{
	struct symbol_table *table = g_new0(struct symbol_table, 1);

	table->names = names;
	table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	g_clear_pointer(&table->public_aliases, g_hash_table_unref);
	g_free(table->resolved);
	range_map_deinit(&table->extents);
	range_map_deinit(&table->variables);
	g_array_unref(table->symbols);
	g_free(table);
}

/* NULL for a symbol that is neither a function nor a variable with an address. */
static struct range_map *map_for(struct symbol_table *table, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || !symbol->st_size)
		return NULL;
	if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE)
		return &table->extents;
	return type == STT_OBJECT ? &table->variables : NULL;
}

bool symbol_table_add(struct symbol_table *table, struct elf_file *file, GElf_Word type)
{
	Elf_Scn *section = elf_file_section_of_type(file, type);
	Elf_Data *entries = elf_getdata(section, NULL);
	Elf_Data *versions = NULL;
	GElf_Shdr header;
	GElf_Sym entry;

	if (!entries || !gelf_getshdr(section, &header))
		return false;
	if (type == SHT_DYNSYM)
		versions = elf_getdata(elf_file_section_of_type(file, SHT_GNU_versym), NULL);

	struct cursor strings = elf_section_strings(elf_getscn(file->elf, header.sh_link));

	for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
		struct range_map *map = map_for(table, &entry);
		GElf_Versym version;

		if (!map || entry.st_name >= cursor_left(&strings) || !strings.next[entry.st_name])
			continue;

		struct symbol symbol = {
			.linkage_name = (const char *)strings.next + entry.st_name,
			/* Some linkers make malloc local in a static program, but not __malloc. */
			.is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL &&
				    GELF_ST_VISIBILITY(entry.st_other) != STV_HIDDEN,
			.is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK,
			.is_indirect = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
			.is_old_version =
				gelf_getversym(versions, i, &version) && version & VERSION_HIDDEN,
		};

		range_map_add(map, entry.st_value, entry.st_value + entry.st_size,
			      table->symbols->len);
		g_array_append_val(table->symbols, symbol);
	}
	return cursor_left(&strings) > 0;
}

static void sort_once(struct symbol_table *table)
{
	if (table->resolved)
		return;
	range_map_sort(&table->extents);
	table->resolved = g_new0(const struct function_name *, table->extents.count + 1);
}

static const struct symbol *symbol_of(const struct symbol_table *table, const struct range *extent)
{
	return &g_array_index(table->symbols, struct symbol, extent->value);
}

/* Lower for the name that callers write: exported, current, not reserved, strong, and short. */
static uint64_t obscurity(const struct symbol *symbol)
{
	const char *name = symbol->linkage_name;
	const char *version = strchrnul(name, '@');
	size_t length = version - name;
	bool is_old_version = symbol->is_old_version || (version[0] && version[1] != '@');
	/* The vDSO's plain names would read as the C library's functions calling themselves. */
	uint64_t underscores = names_is_vdso(name) ? 0 : MIN(strspn(name, "_"), 255);
	/* The C library makes index a weak alias of strchr, but fallocate one of fallocate64. */
	uint64_t weakness = length > 2 && !strncmp(version - 2, "64", 2) ? 2 : symbol->is_weak;

	return (uint64_t)symbol->is_local << 43 | (uint64_t)is_old_version << 42 |
	       underscores << 34 | weakness << 32 | (uint32_t)length;
}

static bool is_better_known(const struct symbol *symbol, const struct symbol *other)
{
	uint64_t own = obscurity(symbol), others = obscurity(other);

	return own != others ? own < others : strcmp(symbol->linkage_name, other->linkage_name) < 0;
}

/* The best of the symbols that start with `extent` and hold `address`. */
static const struct symbol *best_alias(const struct symbol_table *table,
				       const struct range_map *map, const struct range *extent,
				       uint64_t address)
{
	const struct symbol *best = symbol_of(table, extent);
	uint64_t start = extent->start;

	while ((extent = range_map_next(map, extent, address)) && extent->start == start)
		if (is_better_known(symbol_of(table, extent), best))
			best = symbol_of(table, extent);
	return best;
}

const struct function_name *symbol_table_find_indirect(struct symbol_table *table,
						       uint64_t resolver)
{
	const struct symbol *best = NULL;

	sort_once(table);
	for (const struct range *extent = range_map_find(&table->extents, resolver);
	     extent && extent->start == resolver;
	     extent = range_map_next(&table->extents, extent, resolver)) {
		const struct symbol *symbol = symbol_of(table, extent);

		if (symbol->is_indirect && (!best || is_better_known(symbol, best)))
			best = symbol;
	}
	return best ? names_demangle(table->names, best->linkage_name) : NULL;
}

/* Other names are left alone: they may share an address only because their code is identical. */
static bool is_internal(const char *linkage_name)
{
	return linkage_name[0] == '_' && !names_is_mangled(linkage_name);
}

static void index_public_aliases(struct symbol_table *table)
{
	const struct symbol *best = NULL;

	sort_once(table);
	table->public_aliases = g_hash_table_new(g_str_hash, g_str_equal);
	for (uint32_t i = table->extents.count; i-- > 0;) {
		const struct range *extent = &table->extents.ranges[i];
		const struct symbol *symbol = symbol_of(table, extent);

		if (!best || extent->start != extent[1].start)
			best = best_alias(table, &table->extents, extent, extent->start);
		if (symbol != best && is_internal(symbol->linkage_name))
			g_hash_table_insert(table->public_aliases, (char *)symbol->linkage_name,
					    (char *)best->linkage_name);
	}
}

const struct function_name *symbol_table_name(struct symbol_table *table, const char *linkage_name)
{
	if (is_internal(linkage_name)) {
		g_autofree char *without_suffix =
			g_strndup(linkage_name, strcspn(linkage_name, "."));

		if (!table->public_aliases)
			index_public_aliases(table);
		linkage_name =
			g_hash_table_lookup(table->public_aliases, without_suffix) ?: linkage_name;
	}
	return names_demangle(table->names, linkage_name);
}

const struct function_name *symbol_table_find(struct symbol_table *table, uint64_t address)
{
	sort_once(table);

	const struct range *extent = range_map_find(&table->extents, address);

	if (!extent)
		return NULL;

	const struct function_name **name = &table->resolved[extent - table->extents.ranges];

	if (!*name) {
		const char *linkage_name =
			best_alias(table, &table->extents, extent, extent->end - 1)->linkage_name;

		/* A clone lies apart from its function's aliases, so they are found by name. */
		*name = strchr(linkage_name, '.') && !strchr(linkage_name, '@') ?
				symbol_table_name(table, linkage_name) :
				names_demangle(table->names, linkage_name);
	}
	return *name;
}

const char *symbol_table_find_variable(struct symbol_table *table, uint64_t address,
				       uint64_t *offset)
{
	if (!table->has_sorted_variables)
		range_map_sort(&table->variables);
	table->has_sorted_variables = true;

	const struct range *extent = range_map_find(&table->variables, address);

	if (!extent)
		return NULL;
	*offset = address - extent->start;
	return names_demangle(table->names,
			      best_alias(table, &table->variables, extent, address)->linkage_name)
		->name;
}
