/* Files whose paths come from a capture or from debug information, and so may name anything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Opens a regular file for reading, or returns -1. A device or a FIFO is never opened: EINVAL. */
int files_open_regular(const char *path, struct stat *status);

/* Gives `to` the mode and, as far as it may, the owners of `from`. On failure errno says why. */
bool files_copy_access(int from, int to);

/* The same file for reading, with no position or lock in common; or -1. */
int files_open_anew(int fd);

uint64_t files_mtime_ns(const struct stat *status);

/* Where a file may be in `folder`: under each tail of `path`, longest first. For g_strfreev(). */
char **files_tails_under(const char *folder, const char *path);
