/*
 * Looks at a program before it is started. Where the library cannot enter, preloading it would at
 * best be visible to the program, and at worst make its loader complain or abort.
 */
#pragma once

#include "protocol/line.h"
#include "protocol/records.h"

/* Finds what execvp() would run. Returns 0, -ENOENT, or -EACCES if it is there but may not run. */
int program_search(const char *name, char *const envp[], struct line *path);

/*
 * What keeps `library` out of the program at `path`, relative to `dirfd`; an empty path means
 * `dirfd` itself. A program that cannot be read gets the benefit of the doubt. `library` is NULL
 * if it is known to be within reach, and `argv` if the arguments do not matter.
 */
enum wire_obstacle program_inspect(int dirfd, const char *path, char *const argv[],
				   char *const envp[], const char *library);
