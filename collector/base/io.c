#include "collector/base/io.h"

#include <errno.h>
#include <glib.h>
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

bool io_copy_start(int from, off_t size, int to)
{
	char block[64 << 10];

	for (off_t done = 0; done < size;) {
		ssize_t step = pread(from, block, MIN((off_t)sizeof(block), size - done), done);

		errno = step ? errno : EIO;
		if (step <= 0 || !io_write_all(to, block, step))
			return false;
		done += step;
	}
	return true;
}
