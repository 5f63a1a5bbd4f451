/* Symbol table: the functions and variables that ELF symbols describe, by their best-known names.
 */
#pragma once

#include "collector/symbols/elf_file.h"
#include "collector/symbols/names.h"

struct symbol_table;

/* `names` and every added file must outlive the table. */
struct symbol_table *symbol_table_new(struct names *names);
void symbol_table_free(struct symbol_table *table);

/* Adds the SHT_SYMTAB or SHT_DYNSYM section, before any lookup. False if there is none to read. */
bool symbol_table_add(struct symbol_table *table, struct elf_file *file, GElf_Word type);

/* NULL unless a symbol's extent holds the address. */
const struct function_name *symbol_table_find(struct symbol_table *table, uint64_t address);

/* The same for a variable. Only then does `*offset` change, to that of the address in it. */
const char *symbol_table_find_variable(struct symbol_table *table, uint64_t address,
				       uint64_t *offset);

/* The indirect function whose resolver starts at this address, or NULL. */
const struct function_name *symbol_table_find_indirect(struct symbol_table *table,
						       uint64_t resolver);

/* Demangles, but answers an internal name such as _IO_new_fopen with its public alias. */
const struct function_name *symbol_table_name(struct symbol_table *table, const char *linkage_name);
