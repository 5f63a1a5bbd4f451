#include "collector/symbols/dwarf_file.h"

#include "collector/symbols/debug_files.h"

/* What follows ".debug_", or ".zdebug_" in the older way to compress. NULL for other sections. */
static const char *dwarf_section_kind(const char *name)
{
	bool is_dwarf = g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_");

	return is_dwarf ? strchr(name, '_') + 1 : NULL;
}

static Elf_Scn *dwarf_section(struct elf_file *elf, const char *kind)
{
	g_autofree char *name = g_strconcat(".debug_", kind, NULL);
	g_autofree char *compressed_name = g_strconcat(".zdebug_", kind, NULL);

	return elf_file_section(elf, name) ?: elf_file_section(elf, compressed_name);
}

/*
 * libdw reads and inflates every section that it knows, and maps the file that .gnu_debugaltlink
 * names. Marking a section as having no contents, in our copy of its header, hides it.
 */
static Dwarf *begin_dwarf(struct elf_file *elf)
{
	static const char *const needed[] = { "abbrev", "addr",	       "aranges", "info",
					      "line",	"line_str",    "ranges",  "rnglists",
					      "str",	"str_offsets", "types",	  NULL };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->elf, section));) {
		if (!gelf_getshdr(section, &header))
			return NULL;

		const char *name = elf_file_section_name(elf, &header);
		const char *kind = dwarf_section_kind(name);

		if (kind && g_strv_contains(needed, kind)) {
			elf_file_inflate(elf, section);
		} else if (kind || g_str_equal(name, ".gnu_debugaltlink")) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	return dwarf_begin_elf(elf->elf, DWARF_C_READ, NULL);
}

static void attach_shared(struct dwarf_file *file)
{
	file->shared = begin_dwarf(file->shared_file);
	elf_section_strings(dwarf_section(file->shared_file, "str"));
	if (elf_file_finish(file->shared_file) && file->shared)
		dwarf_setalt(file->dwarf, file->shared);
}

static void index_code(struct dwarf_file *file, struct elf_file *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			range_map_add(&file->code, header.sh_addr, header.sh_addr + header.sh_size,
				      0);
	range_map_sort(&file->code);
}

struct dwarf_file *dwarf_file_open(struct elf_file *elf)
{
	if (!dwarf_section(elf, "info"))
		return NULL;

	struct dwarf_file *file = g_new0(struct dwarf_file, 1);
	Dwarf_CU *first_unit;

	file->shared_file = debug_files_find_shared(elf);
	file->dwarf = begin_dwarf(elf);
	if (dwarf_get_units(file->dwarf, NULL, &first_unit, NULL, NULL, NULL, NULL) != 0) {
		dwarf_file_close(file);
		return NULL;
	}
	if (file->shared_file)
		attach_shared(file);
	file->unit_ranges = elf_section_bytes(dwarf_section(elf, "aranges"));
	file->lines = elf_section_bytes(dwarf_section(elf, "line"));
	file->strings = elf_section_strings(dwarf_section(elf, "str"));
	file->line_strings = elf_section_strings(dwarf_section(elf, "line_str"));
	index_code(file, elf);
	return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	dwarf_end(file->shared);
	g_clear_pointer(&file->shared_file, elf_file_free);
	range_map_deinit(&file->code);
	g_free(file);
}

bool dwarf_file_has_code_at(const struct dwarf_file *file, uint64_t address)
{
	return range_map_find(&file->code, address) != NULL;
}
