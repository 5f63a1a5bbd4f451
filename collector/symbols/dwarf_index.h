/* DWARF index: finds the unit that describes an address, and reads units as they are needed. */
#pragma once

#include "collector/symbols/symbol_table.h"

struct dwarf_index;

/* NULL if `elf` has no DWARF that can be read. The arguments must outlive the index. */
struct dwarf_index *dwarf_index_open(struct elf_file *elf, struct symbol_table *symbols,
				     struct names *names);
void dwarf_index_close(struct dwarf_index *index);

/* As dwarf_unit_resolve(). */
bool dwarf_index_resolve(struct dwarf_index *index, uint64_t address, GArray *places);
