/* Tells the programs that are tests from those that only build, start or judge them. */
#pragma once

enum program_kind {
	PROGRAM_NATIVE,	     /* any that is none of the others */
	PROGRAM_INTERPRETED, /* its runtime allocates a little differently each time */
	PROGRAM_RUNNER,	     /* ctest, make, meson: it starts tests */
	PROGRAM_LAUNCHER,    /* a shell, env, timeout: it starts any command */
	PROGRAM_TOOL,	     /* a compiler, sed, git: neither it nor what it starts is a test */
};

/* Goes by the command line alone, so a program is of the same kind in every run. */
enum program_kind test_program_kind(char *const *arguments);

/* What an interpreter was told to run: a file or a module. NULL for code on the command line. */
const char *test_program_script(char *const *arguments);
