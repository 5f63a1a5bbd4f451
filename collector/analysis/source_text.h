/* Finds the text of a capture's source file, and tells whether it is the one that was compiled. */
#pragma once

#include <glib.h>

#include "collector/capture/records.h"

enum source_state {
	SOURCE_MATCHES,	  /* as the run saw it, or else older than its binary */
	SOURCE_UNCHECKED, /* found by its name; the run had no such file to compare with */
	SOURCE_NEWER,	  /* than its binary, so it may have been edited after the build */
	SOURCE_CHANGED,	  /* since the run; its text is withheld */
	SOURCE_MISSING,
};

struct source_search {
	char **folders; /* may be NULL */
	uint64_t run_start_unix_ns;
	uint64_t binary_mtime_ns; /* 0 if unknown */
};

struct source_text {
	char *path;	  /* as the debug information has it */
	char *found_path; /* NULL if it is missing */
	enum source_state state;
	int failure;	  /* if it is missing: the errno of `path` */
	GPtrArray *lines; /* without their ends; empty unless the text may be shown */
};

struct source_text *source_text_find(const struct source_search *search,
				     const struct capture_source *source);
void source_text_free(struct source_text *text);

/* Counted from 1. NULL if there is no such line to show. */
const char *source_text_line(const struct source_text *text, uint32_t line);
