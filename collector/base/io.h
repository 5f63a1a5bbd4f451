/* Whole writes to descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Continues after short writes and signals. On failure errno says why. */
bool io_write_all(int fd, const void *data, size_t size);
/* Writes the first `size` bytes of the file `from`, whose position stays as it is. */
bool io_copy_start(int from, off_t size, int to);
