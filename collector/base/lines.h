/*
 * A text file that people edit, such as a baseline or suppressions, as its lines that say
 * something. Every kind of line end, byte order marks and UTF-16 read as a plain file does.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct text_line {
	unsigned number; /* from 1 */
	char *text;	 /* without the blanks around it, and never empty; may be cut up in place */
};

typedef struct lines {
	char *path;
	struct text_line *at; /* without blank lines, and those that start with `#` */
	unsigned count;
	char *contents;
} lines;

/* Reads a file or a pipe. Refuses what is not text, and the marks of a merge conflict. */
struct lines *lines_read(const char *path, GError **error);
void lines_free(struct lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lines, lines_free)

/* Sets *error to "PATH:NUMBER: MESSAGE" and returns false. */
G_GNUC_PRINTF(4, 5)
bool lines_fail(const struct lines *lines, unsigned number, GError **error, const char *format,
		...);
