/* Whole writes to descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Continues after short writes and signals. On failure errno says why. */
bool io_write_all(int fd, const void *data, size_t size);
