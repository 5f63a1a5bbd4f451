/* The name that stands in for a function without a symbol. */
#pragma once

#include <stdint.h>

/* `libfoo.so+0x1234`, or `[unknown]` if `module_path` is NULL. For g_free(). */
char *nameless_function(const char *module_path, uint64_t address);
