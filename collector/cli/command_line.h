/* The options and the help of commands that take no filters. */
#pragma once

#include "collector/base/terminal.h"
#include "collector/cli/reading.h"

/* Adds --help and --version to the command's options. After either, `*is_done` is set. */
bool command_line_parse(const struct command_syntax *syntax, char **arguments, bool *is_done,
			GError **error);

#define OPTION_COLOR(target) \
	OPTION_TEXT("color", 0, target, "WHEN", "auto (the default), always or never")

/* Standard output, coloured as the value of --color says, which may be NULL. */
bool command_line_terminal(const char *color, struct terminal *terminal, GError **error);
