/* Text from hosts is arbitrary bytes. These make it fit to show. Free results with g_free(). */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * One line that a terminal shows and never acts on. Control and invisible characters and invalid
 * bytes become escapes such as `\n` and `\x1b`, as does all but ASCII outside a UTF-8 locale.
 */
char *text_for_terminal(const char *bytes);
/* The same, whatever the locale. */
char *text_escape(const char *bytes, bool utf8);

/* The columns that escaped text takes. */
unsigned text_width(const char *text);

enum text_keep { TEXT_KEEP_START, TEXT_KEEP_END };

const char *text_ellipsis(bool utf8);
/* Cuts escaped text to at most `width` columns, with an ellipsis where it was cut. */
char *text_fit(const char *text, unsigned width, enum text_keep keep, bool utf8);

/* The word as a shell would need it: quoted only if it must be. Not escaped. */
char *text_shell_word(const char *word);

/* What follows the last slash, in place. */
const char *text_basename(const char *path);
