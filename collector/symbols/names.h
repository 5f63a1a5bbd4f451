/* Names: turns linkage names into what people read, once each, and owns one file's strings. */
#pragma once

#include <stdbool.h>

/* As in struct symbol_place. */
struct function_name {
	const char *name, *linkage_name;
};

struct names;

struct names *names_new(void);
void names_free(struct names *names);

/* Results last as long as `names`. */
const struct function_name *names_demangle(struct names *names, const char *linkage_name);
const char *names_intern(struct names *names, const char *text);

/* Whether a C++ or Rust compiler encoded this name, which may be NULL. */
bool names_is_mangled(const char *linkage_name);

/* Whether this name, which may be NULL, is of the kind that only the vDSO defines. */
bool names_is_vdso(const char *linkage_name);
