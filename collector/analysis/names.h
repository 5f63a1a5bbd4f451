/* Function names: their short form, and the patterns that users pick them by. */
#pragma once

#include "collector/capture/reader.h"

/*
 * A C++ or Rust name without its return type, template arguments and parameters, such as
 * `std::vector::push_back`. Other names stay as they are. Free with g_free().
 */
char *name_shorten(const char *name);

/*
 * Sets `matched[function]` for each function whose whole name, linkage name, short name, or short
 * name without some leading scopes fits `pattern`, in which `*` and `?` are wildcards. If there is
 * none, the error names `option` and suggests a pattern that would match.
 */
bool names_match(const struct capture *capture, const char *option, const char *pattern,
		 bool *matched, GError **error);
