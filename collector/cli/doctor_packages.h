/* Asks dpkg and apt's local lists which package has a file's debug information. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Start from zeroes. */
struct package_finder {
	char **available; /* the names in apt's lists; read when first needed */
};

void package_finder_clear(struct package_finder *finder);

typedef struct package_finder package_finder;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(package_finder, package_finder_clear)

/* NULL if no package has the file. The name may be that of one which apt does not know. */
char *package_find_debug(struct package_finder *finder, const char *path, bool *is_available);

/* The same choice, from the names of the file's package and of that package's source. */
char *package_choose_debug(const char *package, const char *source, const char *const *available);

/* The line for apt's sources that adds the -dbgsym packages, or NULL unless this is Debian. */
char *package_debug_archive(void);

/* What a tool prints, for g_strfreev(); empty if it is not installed. */
char **tool_lines(const char *const *command);
