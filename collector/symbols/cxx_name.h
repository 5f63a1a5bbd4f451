/*
 * C++ name: spells a function from its DWARF scopes and parameter types, as the demangler would.
 * gcc records no linkage name for what is local to a file: static functions, anonymous namespaces,
 * lambdas, and templates instantiated with any of them.
 */
#pragma once

#include <elfutils/libdw.h>

#include "collector/symbols/names.h"

/* Remembers the nesting of DIEs, which libdw can only search for. */
struct cxx_namer;

struct cxx_namer *cxx_namer_new(struct names *names);
void cxx_namer_free(struct cxx_namer *namer);

/* The result lasts until the next call. */
const char *cxx_namer_spell(struct cxx_namer *namer, Dwarf_Die *function);

/* The first declaration of a function: the same DIE for all its copies, inlined or not. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* NULL if it has none. */
const char *die_linkage_name(Dwarf_Die *die);
