/* Finds the module at an address without the loader's lock, where glibc cannot: before 2.35. */
#pragma once

#include <link.h>
#include <stdint.h>

/* Linkers put code below the dynamic section. Tools that rewrite a file may put it above. */
enum { MODULE_ABOVE, MODULE_BELOW, MODULE_NEIGHBOURS };

/*
 * The modules whose dynamic sections are nearest to `address`, or NULL. Their program headers tell
 * whether one of them holds it.
 */
void module_search(uintptr_t address, const struct link_map *found[MODULE_NEIGHBOURS]);
