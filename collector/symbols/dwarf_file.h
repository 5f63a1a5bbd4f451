/* DWARF file: libdw over only the sections that names and lines need, all read at once. */
#pragma once

#include <elfutils/libdw.h>

#include "collector/symbols/elf_file.h"
#include "collector/symbols/range_map.h"

struct dwarf_file {
	Dwarf *dwarf;
	struct cursor unit_ranges, lines, strings, line_strings;
	struct range_map code;	      /* the executable sections */
	struct elf_file *shared_file; /* from dwz; may be NULL */
	Dwarf *shared;
};

/* NULL if `elf` has no DWARF that can be read. `elf` must outlive the result. */
struct dwarf_file *dwarf_file_open(struct elf_file *elf);
void dwarf_file_close(struct dwarf_file *file);

/* False for a function that the linker discarded: its description stays, at an address near 0. */
bool dwarf_file_has_code_at(const struct dwarf_file *file, uint64_t address);
