#include "collector/capture/amendment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/io.h"
#include "collector/capture/replacement.h"

static bool read_original(struct amendment *amendment, const char *path, GError **error)
{
	struct stat status;
	int fd = amendment->original_fd = files_open_regular(path, &status);

	if (fd < 0)
		return error_set(error, "%s: %s", path,
				 errno == EINVAL ? "not a regular file" : g_strerror(errno));
	/* Opening waits for a collector that is only finishing. */
	if (!replacement_keep_collectors_out(fd))
		capture_free(capture_open(path, NULL));
	if (!replacement_keep_collectors_out(fd))
		return error_set(error, "%s is still being written; wait until its run has ended",
				 path);
	amendment->capture = capture_open_fd(fd, path, error);
	if (!amendment->capture)
		return false;
	amendment->addition_fd = memfd_create("amendment", MFD_CLOEXEC);
	if (amendment->addition_fd < 0)
		return error_set(error, "cannot add to %s: %s", path, g_strerror(errno));
	amendment->writer = capture_writer_resume(amendment->addition_fd, amendment->capture);
	return true;
}

struct amendment *amendment_begin(const char *path, GError **error)
{
	g_autoptr(amendment) amendment = g_new0(struct amendment, 1);

	amendment->addition_fd = -1;
	return read_original(amendment, path, error) ? g_steal_pointer(&amendment) : NULL;
}

void amendment_free(struct amendment *amendment)
{
	g_clear_pointer(&amendment->writer, capture_writer_free);
	capture_free(amendment->capture);
	if (amendment->original_fd >= 0)
		close(amendment->original_fd);
	if (amendment->addition_fd >= 0)
		close(amendment->addition_fd);
	g_free(amendment);
}

/* Returns an errno, or 0. */
static int write_result(const struct amendment *amendment, int fd)
{
	return io_copy_start(amendment->original_fd, (off_t)amendment->capture->file_size, fd) &&
			       io_copy_start(amendment->addition_fd,
					     lseek(amendment->addition_fd, 0, SEEK_CUR), fd) &&
			       files_copy_access(amendment->original_fd, fd) ?
		       0 :
		       errno;
}

bool amendment_save(struct amendment *amendment, const char *path, GError **error)
{
	g_auto(replacement) replacement = { 0 };

	if (!capture_writer_flush(amendment->writer, error) ||
	    !replacement_begin(&replacement, path, error))
		return false;

	int failure = write_result(amendment, replacement.fd);

	return failure ? error_set(error, "%s", g_strerror(failure)) :
			 replacement_commit(&replacement, error);
}
