#include "collector/cli/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "collector/base/error.h"
#include "collector/base/text.h"

void streams_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *note = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *line = text_for_terminal(note);

	fprintf(stderr, "prof: %s\n", line);
}

static bool is_same_file(const char *first_path, const char *second_path)
{
	struct stat first, second;

	return stat(first_path, &first) == 0 && stat(second_path, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool streams_spare(const char *path, const char *input_path, GError **error)
{
	return !is_same_file(path, input_path) ||
	       error_set(error, "%s is the capture itself; give -o another name", path);
}

FILE *streams_create(const char *path, const char *input_path, GError **error)
{
	if (!streams_spare(path, input_path, error))
		return NULL;

	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");

	if (!stream)
		error_set(error, "cannot write %s: %s; give -o another path", path,
			  g_strerror(errno));
	return stream;
}

bool streams_close(FILE *stream, const char *name, GError **error)
{
	/* Writers stop at the first failure, so errno is still that of the write. */
	int cause = ferror(stream) ? errno ?: EIO : 0;

	if (fclose(stream) != 0)
		cause = errno;
	return !cause || error_set(error, "cannot write %s: %s; the output is incomplete", name,
				   g_strerror(cause));
}
