#include "collector/symbols/machine_code.h"

#include "collector/symbols/eh_frame.h"

struct machine_code {
	struct elf_file *file;
	struct range_map sections;	       /* the executable ones, to their indexes */
	struct range_map functions, variables; /* to indexes of `linkage_names` */
	GPtrArray *linkage_names;
	struct range_map slot_addresses; /* to indexes of `slots` */
	GArray *slots;
	struct eh_frame eh_frame;
};

static void add_symbols(struct machine_code *code, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *entries = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(entries, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_file_string(code->file, header->sh_link, symbol.st_name);

		if (!name || symbol.st_shndx == SHN_UNDEF || type == STT_TLS)
			continue;
		range_map_add(type == STT_OBJECT ? &code->variables : &code->functions,
			      symbol.st_value, symbol.st_value + symbol.st_size,
			      code->linkage_names->len);
		g_ptr_array_add(code->linkage_names, (char *)name);
	}
}

/* A pointer in a variable is left out: the program may have changed it by the time it is used. */
static bool is_in_got(struct elf_file *file, uint64_t address)
{
	static const char *const names[] = { ".got", ".got.plt" };
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (gelf_getshdr(elf_file_section(file, names[i]), &header) &&
		    address - header.sh_addr < header.sh_size)
			return true;
	return false;
}

static void add_slots(struct machine_code *code, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = code->file->elf;
	Elf_Data *entries = elf_getdata(section, NULL);
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	GElf_Shdr table_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(entries, i, &relocation); i++) {
		struct slot slot = { .target = relocation.r_addend };
		int index = GELF_R_SYM(relocation.r_info);

		if (index && gelf_getshdr(table, &table_header) &&
		    gelf_getsym(elf_getdata(table, NULL), index, &symbol))
			slot.linkage_name =
				elf_file_string(code->file, table_header.sh_link, symbol.st_name);
		range_map_add(&code->slot_addresses, relocation.r_offset, relocation.r_offset + 1,
			      code->slots->len);
		g_array_append_val(code->slots, slot);
	}
}

struct machine_code *machine_code_open(struct elf_file *file)
{
	struct machine_code *code = g_new0(struct machine_code, 1);
	GElf_Shdr header;

	code->file = file;
	code->linkage_names = g_ptr_array_new();
	code->slots = g_array_new(FALSE, FALSE, sizeof(struct slot));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_PROGBITS && header.sh_flags & SHF_EXECINSTR)
			range_map_add(&code->sections, header.sh_addr,
				      header.sh_addr + header.sh_size, elf_ndxscn(section));
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			add_symbols(code, section, &header);
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			add_slots(code, section, &header);
	}
	range_map_sort(&code->sections);
	range_map_sort(&code->functions);
	range_map_sort(&code->variables);
	range_map_sort(&code->slot_addresses);
	eh_frame_init(&code->eh_frame, file);
	return code;
}

void machine_code_close(struct machine_code *code)
{
	range_map_deinit(&code->sections);
	range_map_deinit(&code->functions);
	range_map_deinit(&code->variables);
	g_ptr_array_unref(code->linkage_names);
	range_map_deinit(&code->slot_addresses);
	g_array_unref(code->slots);
	eh_frame_deinit(&code->eh_frame);
	g_free(code);
}

struct cursor machine_code_bytes(const struct machine_code *code, uint64_t address)
{
	const struct range *section = range_map_find(&code->sections, address);

	if (!section)
		return cursor_over("", 0);

	struct cursor bytes = elf_section_bytes(elf_getscn(code->file->elf, section->value));

	cursor_take(&bytes, address - section->start);
	return bytes;
}

bool machine_code_is_plt(const struct machine_code *code, uint64_t address)
{
	const struct range *section = range_map_find(&code->sections, address);
	GElf_Shdr header;

	if (!section || !gelf_getshdr(elf_getscn(code->file->elf, section->value), &header))
		return false;

	const char *name = elf_file_section_name(code->file, &header);

	return g_str_has_prefix(name, ".plt") || g_str_equal(name, ".iplt");
}

static bool find_symbol(const struct machine_code *code, const struct range_map *map,
			uint64_t address, struct extent *ret)
{
	const struct range *range = range_map_find(map, address);

	if (range)
		*ret = (struct extent){ range->start, range->end,
					code->linkage_names->pdata[range->value] };
	return range != NULL;
}

bool machine_code_function(struct machine_code *code, uint64_t address, struct extent *ret)
{
	if (find_symbol(code, &code->functions, address, ret))
		return true;

	const struct range *range = eh_frame_find(&code->eh_frame, address);

	if (range)
		*ret = (struct extent){ range->start, range->end, NULL };
	return range != NULL;
}

bool machine_code_variable(const struct machine_code *code, uint64_t address, struct extent *ret)
{
	return find_symbol(code, &code->variables, address, ret);
}

bool machine_code_slot(const struct machine_code *code, uint64_t address, struct slot *ret)
{
	const struct range *word = range_map_find(&code->slot_addresses, address);

	if (!word || !is_in_got(code->file, address))
		return false;
	*ret = g_array_index(code->slots, struct slot, word->value);
	return true;
}
