#include "collector/cli/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/text.h"
#include "collector/capture/soundness.h"

void streams_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *note = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *line = text_for_terminal(note);

	fprintf(stderr, "prof: %s\n", line);
}

bool streams_spare(const char *path, GError **error)
{
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	bool is_capture = fd >= 0 && soundness_has_header(fd);

	if (fd >= 0)
		close(fd);
	return !is_capture ||
	       error_set(error, "%s is a capture, which would be lost; name another output", path);
}

FILE *streams_create(const char *path, GError **error)
{
	if (!streams_spare(path, error))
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
