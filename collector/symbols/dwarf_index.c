#include "collector/symbols/dwarf_index.h"

#include <dwarf.h>

#include "collector/symbols/dwarf_cursor.h"
#include "collector/symbols/dwarf_unit.h"

/* Every unit that instantiates a template may claim the one copy that was kept. */
enum { MAX_UNITS_TRIED = 4 };

struct unit_slot {
	Dwarf_Off offset;	 /* of the unit's header */
	struct dwarf_unit *unit; /* NULL until read */
};

struct dwarf_index {
	struct dwarf_context context;
	GArray *slots;
	/* Both lead to indexes of `slots`. The first is .debug_aranges, which clang leaves out. */
	struct range_map listed, unlisted;
	bool has_unlisted;
};

static void add_slot(struct dwarf_index *index, Dwarf_Off offset)
{
	struct unit_slot slot = { .offset = offset };

	g_array_append_val(index->slots, slot);
}

/* dwarf_getaranges() would also set up every unit of the file. */
static void index_listed_units(struct dwarf_index *index)
{
	struct cursor section = index->context.file->unit_ranges;

	while (cursor_left(&section)) {
		const uint8_t *table_start = section.next;
		size_t offset_size;
		struct cursor table = cursor_dwarf_table(&section, &offset_size);
		unsigned version = cursor_fixed(&table, 2);
		Dwarf_Off offset = cursor_fixed(&table, offset_size);
		size_t address_size = cursor_fixed(&table, 1);
		size_t segment_size = cursor_fixed(&table, 1);

		if (version != 2 || (address_size != 4 && address_size != 8) || segment_size)
			continue;
		cursor_take(&table, (size_t)(table_start - table.next) % (2 * address_size));
		while (cursor_left(&table)) {
			uint64_t start = cursor_fixed(&table, address_size);
			uint64_t size = cursor_fixed(&table, address_size);

			if (dwarf_file_has_code_at(index->context.file, start))
				range_map_add(&index->listed, start, start + size,
					      index->slots->len);
		}
		add_slot(index, offset);
	}
	range_map_sort(&index->listed);
}

static bool find_root(const struct dwarf_index *index, Dwarf_Off offset, Dwarf_Die *root)
{
	Dwarf *dwarf = index->context.file->dwarf;
	size_t header_size;
	Dwarf_Off next;

	return dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
	       dwarf_offdie(dwarf, offset + header_size, root);
}

static void index_unlisted_units(struct dwarf_index *index)
{
	const struct dwarf_file *file = index->context.file;
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	Dwarf_Off offset = 0, next;
	Dwarf_Die root;

	for (unsigned i = 0; i < index->slots->len; i++)
		g_hash_table_add(
			listed,
			GSIZE_TO_POINTER(g_array_index(index->slots, struct unit_slot, i).offset));
	for (;
	     dwarf_nextcu(file->dwarf, offset, &next, NULL, NULL, NULL, NULL) == 0 && next > offset;
	     offset = next)
		if (!g_hash_table_contains(listed, GSIZE_TO_POINTER(offset)) &&
		    find_root(index, offset, &root) &&
		    dwarf_add_ranges(file, &root, &index->unlisted, index->slots->len))
			add_slot(index, offset);
	range_map_sort(&index->unlisted);
	index->has_unlisted = true;
}

struct dwarf_index *dwarf_index_open(struct elf_file *elf, struct symbol_table *symbols,
				     struct names *names)
{
	struct dwarf_file *file = dwarf_file_open(elf);

	if (!file)
		return NULL;

	struct dwarf_index *index = g_new0(struct dwarf_index, 1);

	index->context = (struct dwarf_context){ file, symbols, names, cxx_namer_new(names) };
	index->slots = g_array_new(FALSE, FALSE, sizeof(struct unit_slot));
	index_listed_units(index);
	return index;
}

void dwarf_index_close(struct dwarf_index *index)
{
	for (unsigned i = 0; i < index->slots->len; i++)
		g_clear_pointer(&g_array_index(index->slots, struct unit_slot, i).unit,
				dwarf_unit_free);
	g_array_unref(index->slots);
	range_map_deinit(&index->listed);
	range_map_deinit(&index->unlisted);
	cxx_namer_free(index->context.cxx_namer);
	dwarf_file_close(index->context.file);
	g_free(index);
}

static bool resolve_in(struct dwarf_index *index, const struct range_map *map, uint64_t address,
		       GArray *places)
{
	const struct range *extent = range_map_find(map, address);

	for (int tried = 0; extent && tried < MAX_UNITS_TRIED; tried++) {
		struct unit_slot *slot =
			&g_array_index(index->slots, struct unit_slot, extent->value);
		Dwarf_Die root;

		if (!slot->unit && find_root(index, slot->offset, &root))
			slot->unit = dwarf_unit_read(&index->context, &root);
		if (slot->unit && dwarf_unit_resolve(slot->unit, address, places))
			return true;
		extent = range_map_next(map, extent, address);
	}
	return false;
}

bool dwarf_index_resolve(struct dwarf_index *index, uint64_t address, GArray *places)
{
	if (resolve_in(index, &index->listed, address, places))
		return true;
	if (!index->has_unlisted)
		index_unlisted_units(index);
	return resolve_in(index, &index->unlisted, address, places);
}
