/*
 * Line table: one unit's source files and lines, for DWARF 2 to 5. libdw's reader is not used: it
 * sorts all rows together, which is slow and mixes discarded functions' lines into real code.
 */
#pragma once

#include "collector/symbols/dwarf_file.h"
#include "collector/symbols/names.h"

struct source_line {
	uint32_t file, line;
};

struct line_table;

/* Keeps what precedes any damage. `file` and `names` must outlive the table. Never fails. */
struct line_table *line_table_read(const struct dwarf_file *file, Dwarf_Die *unit,
				   struct names *names);
void line_table_free(struct line_table *table);

/* False if no row holds the address. */
bool line_table_find(const struct line_table *table, uint64_t address, struct source_line *ret);

/* The path of a file by its number, owned by `names`. NULL if unknown. */
const char *line_table_path(struct line_table *table, uint32_t file);
