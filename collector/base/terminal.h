/* What the reader's terminal can show. */
#pragma once

#include <stdbool.h>

struct terminal {
	unsigned width; /* in columns; for a pipe or a file, $COLUMNS or a default */
	bool color;
	bool utf8;
};

/* Colour needs a capable terminal on `fd`, `allow_color`, and no NO_COLOR. */
struct terminal terminal_probe(int fd, bool allow_color);

/* Whether `fd` is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* Whether the environment asks for UTF-8. Needs no setlocale(), and no locale installed. */
bool terminal_locale_is_utf8(void);
