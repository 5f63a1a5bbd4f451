/* prof-run's command line. */
#pragma once

#include "protocol/options.h"

/*
 * Returns the command, or NULL with a sentence in `problem`. Flags win over their twins in the
 * environment. For --help and --version it prints and exits.
 */
char **run_arguments_parse(int argc, char **argv, struct options *options, struct line *problem);
