#include "collector/base/io.h"

#include <errno.h>
#include <unistd.h>

bool io_write_all(int fd, const void *data, size_t size)
{
	for (const char *next = data; size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));

		if (written < 0)
			return false;
		next += written;
		size -= (size_t)written;
	}
	return true;
}
