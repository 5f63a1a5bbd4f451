#include "collector/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

int files_open_regular(const char *path, struct stat *status)
{
	if (stat(path, status) != 0)
		return -1;
	if (S_ISREG(status->st_mode)) {
		/* The flags and the second look are for a file that is swapped in between. */
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

		if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
			return fd;
		close(fd);
	}
	errno = EINVAL;
	return -1;
}

bool files_copy_access(int from, int to)
{
	struct stat original;

	if (fstat(from, &original) != 0)
		return false;
	/* Only root can keep the owner. What one group might read must not pass to another. */
	if (fchown(to, original.st_uid, original.st_gid) != 0 &&
	    fchown(to, (uid_t)-1, original.st_gid) != 0)
		original.st_mode &= ~(mode_t)S_IRWXG;
	return fchmod(to, original.st_mode & ACCESSPERMS) == 0;
}

int files_open_anew(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	return open(path, O_RDONLY | O_CLOEXEC);
}

uint64_t files_mtime_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

char **files_tails_under(const char *folder, const char *path)
{
	GPtrArray *paths = g_ptr_array_new();
	g_autofree char *plain = g_canonicalize_filename(strlen(path) < PATH_MAX ? path : "", "/");

	for (const char *tail = plain; tail && tail[1]; tail = strchr(tail + 1, '/'))
		g_ptr_array_add(paths, g_build_filename(folder, tail, NULL));
	g_ptr_array_add(paths, NULL);
	return (char **)g_ptr_array_free(paths, FALSE);
}
