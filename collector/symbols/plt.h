/* PLT: the stubs through which a file calls functions that the loader finds, such as `puts@plt`. */
#pragma once

#include "collector/symbols/symbol_table.h"

struct plt;

/* Reads the stubs and their relocations. The arguments must outlive the result. Never fails. */
struct plt *plt_read(struct elf_file *file, struct symbol_table *symbols, struct names *names);
void plt_free(struct plt *plt);

/* NULL unless a stub holds the address, and the file tells where that stub leads. */
const struct function_name *plt_find(struct plt *plt, uint64_t address);
