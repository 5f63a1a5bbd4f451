#include "collector/capture/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"

bool replacement_keep_collectors_out(int fd)
{
	return flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static bool may_replace(const char *path, GError **error)
{
	struct stat status;
	int fd = files_open_regular(path, &status);

	if (fd < 0)
		return errno != EINVAL || error_set(error, "it is not a regular file");

	bool is_free = replacement_keep_collectors_out(fd);

	close(fd);
	return is_free || error_set(error, "a run is writing it");
}

bool replacement_begin(struct replacement *replacement, const char *path, GError **error)
{
	if (!may_replace(path, error))
		return false;
	/* A link to the file stays one. */
	replacement->path = realpath(path, NULL) ?: g_strdup(path);

	g_autofree char *folder = g_path_get_dirname(replacement->path);
	g_autofree char *temporary_path = g_build_filename(folder, ".prof-XXXXXX", NULL);

	replacement->fd = g_mkstemp_full(temporary_path, O_RDWR | O_CLOEXEC, 0600);
	if (replacement->fd < 0)
		return error_set(error, "%s", g_strerror(errno));
	replacement->temporary_path = g_steal_pointer(&temporary_path);
	return true;
}

bool replacement_commit(struct replacement *replacement, GError **error)
{
	if (fsync(replacement->fd) != 0 ||
	    rename(replacement->temporary_path, replacement->path) != 0)
		return error_set(error, "%s", g_strerror(errno));
	close(replacement->fd);
	g_clear_pointer(&replacement->temporary_path, g_free);
	return true;
}

void replacement_clear(struct replacement *replacement)
{
	if (replacement->temporary_path) {
		close(replacement->fd);
		unlink(replacement->temporary_path);
	}
	g_free(replacement->temporary_path);
	g_free(replacement->path);
}
