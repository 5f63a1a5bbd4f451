/* DWARF unit: one compilation unit's functions, inlined calls and lines, indexed by address. */
#pragma once

#include "collector/symbols/cxx_name.h"
#include "collector/symbols/dwarf_file.h"
#include "collector/symbols/symbol_table.h"

/* What the units of one file share. It must outlive them. */
struct dwarf_context {
	struct dwarf_file *file;
	struct symbol_table *symbols;
	struct names *names;
	struct cxx_namer *cxx_namer;
};

struct dwarf_unit;

struct dwarf_unit *dwarf_unit_read(const struct dwarf_context *context, Dwarf_Die *root);
void dwarf_unit_free(struct dwarf_unit *unit);

/*
 * `places` holds one struct symbol_place: the real function, as far as the symbol table knows it.
 * Completes it and appends the inlined calls. False, with no change, if the unit lacks the address.
 */
bool dwarf_unit_resolve(struct dwarf_unit *unit, uint64_t address, GArray *places);

/* Adds the code that `die` covers to `map`. Returns where that starts, or 0 if there is none. */
uint64_t dwarf_add_ranges(const struct dwarf_file *file, Dwarf_Die *die, struct range_map *map,
			  uint32_t value);
