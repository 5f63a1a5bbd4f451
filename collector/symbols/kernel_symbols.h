/* Kernel symbols: the functions that /proc/kallsyms lists, read no further than lookups need. */
#pragma once

#include <stdint.h>

#include "collector/symbols/names.h"

struct kernel_symbols;

/* NULL if the list is missing or hides its addresses. `names` must outlive the result. */
struct kernel_symbols *kernel_symbols_open(const char *path, struct names *names);
void kernel_symbols_close(struct kernel_symbols *kernel);

/* NULL unless a function holds the address. */
const struct function_name *kernel_symbols_find(struct kernel_symbols *kernel, uint64_t address);
