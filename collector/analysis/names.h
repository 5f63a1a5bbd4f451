/* Function names: their short form, and the patterns that users pick them by. */
#pragma once

#include "collector/capture/reader.h"

/*
 * A C++ or Rust name without its return type, template arguments and parameters, such as
 * `std::vector::push_back`. A script's function loses the folders of its file. Other names stay as
 * they are. Free with g_free().
 */
char *name_shorten(const char *name);

/*
 * Sets `matched[function]` for each function that `pattern` fits, as docs/reports.md describes
 * under Filters. If there is none, the error names `option` and suggests a pattern that would
 * match.
 */
bool names_match(const struct capture *capture, const char *option, const char *pattern,
		 bool *matched, GError **error);
