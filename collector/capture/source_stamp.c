#include "collector/capture/source_stamp.h"

#include <errno.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/base/files.h"

/* Several times the largest amalgamated sources. */
enum { MAX_SOURCE_SIZE = 64 << 20 };

/* No more than `size` is asked for: files in /proc claim to be empty, and reading some blocks. */
static char *read_text(int fd, size_t size)
{
	g_autofree char *text = g_malloc(size + 1);

	for (size_t done = 0; done < size;) {
		ssize_t step = read(fd, text + done, size - done);

		if (step <= 0) {
			errno = step ? errno : EIO;
			return NULL;
		}
		done += (size_t)step;
	}
	text[size] = '\0';
	return g_steal_pointer(&text);
}

char *source_stamp_read(struct capture_source *stamp)
{
	struct stat status;
	int fd = files_open_regular(stamp->path, &status);

	if (fd < 0)
		return NULL;
	errno = EFBIG;

	char *text = status.st_size <= MAX_SOURCE_SIZE ? read_text(fd, status.st_size) : NULL;

	close(fd);
	if (text) {
		stamp->size = status.st_size;
		stamp->mtime_ns = files_mtime_ns(&status);
		stamp->hash = XXH3_64bits(text, stamp->size);
	}
	return text;
}
