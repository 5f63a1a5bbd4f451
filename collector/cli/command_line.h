/* The options and the help of a command. */
#pragma once

#include <glib.h>

#include "collector/base/terminal.h"

struct command_syntax {
	const char *name;
	const char *summary;
	const GOptionEntry *options; /* the command's own */
	const char *examples;
};

/* What a family of commands adds to each one's syntax. */
struct shared_syntax {
	const GOptionEntry *options;
	void (*print_help)(void);
};

#define OPTION_TEXT(long_name, short_name, target, value_name, help)                      \
	{                                                                                 \
		long_name, short_name, 0, G_OPTION_ARG_FILENAME, target, help, value_name \
	}
#define OPTION_LIST(long_name, target, value_name, help)                               \
	{                                                                              \
		long_name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, target, help, value_name \
	}
#define OPTION_FLAG(long_name, short_name, target, help)                        \
	{                                                                       \
		long_name, short_name, 0, G_OPTION_ARG_NONE, target, help, NULL \
	}

/* Adds --help and --version to the command's options; either ends the program. `shared` may be
 * NULL. */
bool command_line_parse(const struct command_syntax *syntax, const struct shared_syntax *shared,
			char **arguments, GError **error);

#define OPTION_COLOR(target) \
	OPTION_TEXT("color", 0, target, "WHEN", "auto (the default), always or never")

/* Standard output, coloured as the value of --color says, which may be NULL. */
bool command_line_terminal(const char *color, struct terminal *terminal, GError **error);

/* Reads the value of --min-percent, unless that is NULL. */
bool command_line_percent(const char *text, double *percent, GError **error);
/* The same for a number of rows or levels. */
bool command_line_count(const char *option, const char *text, unsigned *count, GError **error);
