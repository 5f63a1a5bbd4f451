/* Go table: the functions and lines in .gopclntab, which Go keeps even in a stripped program. */
#pragma once

#include "collector/symbols/elf_file.h"
#include "collector/symbols/symbols.h"

struct go_table;

/* NULL unless Go 1.18 or later wrote one. `file` must outlive the result. */
struct go_table *go_table_read(struct elf_file *file);

/* Fills in the real function and the innermost line. False, with no change, outside Go's code. */
bool go_table_find(const struct go_table *table, uint64_t address, struct symbol_place *place);

void go_table_free(struct go_table *table);
