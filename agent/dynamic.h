/*
 * Finds symbols in the loaded modules' dynamic tables. Unlike dlsym() this takes no lock, never
 * allocates, leaves dlerror() alone, and works before libc is set up.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

struct definition {
	void *address; /* NULL if there is none */
	const struct link_map *module;
	Elf64_Sym *symbol;
};

const struct link_map *dynamic_first_module(void);
const struct link_map *dynamic_own_module(void);

/* The address of its symbols or their hash table, whichever is lower. Linkers put those first. */
uintptr_t dynamic_first_table(const struct link_map *module);

struct definition dynamic_find_in(const struct link_map *module, const char *name);
/* The first in `module` or any later one. */
struct definition dynamic_find_from(const struct link_map *module, const char *name);
struct definition dynamic_find_version_from(const struct link_map *module, const char *name,
					    const char *version);

/*
 * What `module` would have bound `name` to without this library, given that none of the modules
 * loaded at the start defines it. `module` may be NULL.
 */
struct definition dynamic_find_for(const struct link_map *module, const char *name);

/* Whether `module` takes from another a symbol whose name starts with one of the `prefixes`. */
bool dynamic_imports(const struct link_map *module, const char *const *prefixes, size_t count);

bool dynamic_name_starts_with(const struct link_map *module, const char *prefix);

/* Any version of `name` that is defined at `address`. */
struct definition dynamic_find_at(const struct link_map *module, const char *name,
				  const void *address);

/* Those that this library exports. */
void dynamic_each_own_name(void (*visit)(const char *name));
