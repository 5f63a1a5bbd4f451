#include "collector/symbols/names.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum {
	/* The demangler's own limit refuses real names of 1 kB. Its stack grows with the length. */
	MAX_MANGLED_LENGTH = 8 << 10,
	MAX_TEMPLATE_COPIES = 16 << 10,
	/* Back references let a short name expand exponentially. */
	MAX_NAME_LENGTH = 32 << 10,
};

struct names {
	GStringChunk *strings;
	GHashTable *by_linkage_name; /* to struct function_name */
	GString *demangled;
	jmp_buf too_long;
};

struct names *names_new(void)
{
	struct names *names = g_new0(struct names, 1);

	names->strings = g_string_chunk_new(4096);
	names->by_linkage_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	names->demangled = g_string_new(NULL);
	return names;
}

void names_free(struct names *names)
{
	g_string_free(names->demangled, TRUE);
	g_hash_table_unref(names->by_linkage_name);
	g_string_chunk_free(names->strings);
	g_free(names);
}

const char *names_intern(struct names *names, const char *text)
{
	return g_string_chunk_insert_const(names->strings, text);
}

bool names_is_mangled(const char *linkage_name)
{
	return linkage_name && linkage_name[0] == '_' &&
	       (linkage_name[1] == 'Z' || linkage_name[1] == 'R');
}

bool names_is_vdso(const char *linkage_name)
{
	return linkage_name && g_str_has_prefix(linkage_name, "__vdso_");
}

/* Go and legacy Rust names contain dots too, so only what compilers are known to add counts. */
static bool is_clone_suffix(const char *dot)
{
	static const char *const numbered[] = { ".constprop.", ".isra.",     ".part.",
						".cold.",      ".lto_priv.", ".llvm.",
						".__uniq.",    ".clone.",    ".specialized.",
						".localalias." };

	for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++)
		if (g_str_has_prefix(dot, numbered[i]) &&
		    g_ascii_isxdigit(dot[strlen(numbered[i])]))
			return dot[-1] != '.';
	return g_str_equal(dot, ".cold") || g_str_equal(dot, ".localalias");
}

static void cut_suffixes(char *name)
{
	*strchrnul(name + 1, '@') = '\0';

	char *first_dot = strchr(name + 1, '.');

	for (char *dot = first_dot; dot; dot = strchr(dot + 1, '.'))
		if (is_clone_suffix(dot)) {
			*dot = '\0';
			break;
		}
	/* Nested functions, and local ones that collide under LTO, get a bare number. */
	if (first_dot && *first_dot && !first_dot[1 + strspn(first_dot + 1, "0123456789")])
		*first_dot = '\0';
}

static void append_demangled(const char *text, size_t length, void *data)
{
	struct names *names = data;

	g_string_append_len(names->demangled, text, length);
	if (names->demangled->len > MAX_NAME_LENGTH)
		longjmp(names->too_long, 1);
}

/* The demangler reserves stack for every template, once for each reference to a parameter. */
static bool fits_on_stack(const char *mangled)
{
	size_t length, templates = 0, references = 0;

	for (length = 0; mangled[length]; length++) {
		char letter = mangled[length], next = mangled[length + 1];

		templates += letter == 'I';
		references += (letter == 'R' || letter == 'O') && (next == 'T' || next == 'S');
	}
	return length <= MAX_MANGLED_LENGTH && templates * references <= MAX_TEMPLATE_COPIES;
}

/* Leaves the result in names->demangled. */
static bool demangle(struct names *names, const char *mangled)
{
	/* Without its return type, a template's name starts with its scope like any other. */
	int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;

	if (!names_is_mangled(mangled) || !fits_on_stack(mangled))
		return false;
	if (setjmp(names->too_long)) {
		g_string_append(names->demangled, "...");
		return true;
	}
	/* Rust goes first, since its legacy names are valid C++ too. */
	g_string_truncate(names->demangled, 0);
	if (rust_demangle_callback(mangled, 0, append_demangled, names))
		return true;
	g_string_truncate(names->demangled, 0);
	return cplus_demangle_v3_callback(mangled, options, append_demangled, names);
}

const struct function_name *names_demangle(struct names *names, const char *linkage_name)
{
	static const char glibc_internal[] = "__GI_";
	struct function_name *function = g_hash_table_lookup(names->by_linkage_name, linkage_name);

	if (function)
		return function;

	char *key = g_string_chunk_insert(names->strings, linkage_name);
	g_autofree char *bare = g_strdup(linkage_name);
	const char *name = bare;

	if (*bare)
		cut_suffixes(bare);
	if (demangle(names, bare))
		name = names->demangled->str;
	else if (g_str_has_prefix(bare, glibc_internal))
		name += strlen(glibc_internal);

	function = g_new(struct function_name, 1);
	if (g_str_equal(name, key))
		*function = (struct function_name){ .name = key };
	else
		*function =
			(struct function_name){ g_string_chunk_insert(names->strings, name), key };
	g_hash_table_insert(names->by_linkage_name, key, function);
	return function;
}
