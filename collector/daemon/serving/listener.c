#include "collector/daemon/serving/listener.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "protocol/handshake.h"

/* Both return -errno on failure. */
static int open_listening(const char *name, bool is_abstract, mode_t mode)
{
	struct sockaddr_un address;
	unsigned size = socket_address(&address, name, is_abstract);
	int fd = size ? (int)sys(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) :
			-ENAMETOOLONG;

	if (fd < 0)
		return fd;

	/* The file gets its mode as it is made, which leaves no moment for another user. */
	mode_t mask = umask(~mode & 0777);
	int result = (int)(sys(bind, fd, &address, size) ?: sys(listen, fd, SOMAXCONN));

	umask(mask);
	if (result < 0)
		close(fd);
	return result ?: fd;
}

static int try_connecting(const char *path)
{
	struct sockaddr_un address;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int result = (int)sys(connect, fd, &address, socket_address(&address, path, false));

	close(fd);
	return result;
}

static int check(int result, const char *name, const char *reason, GError **error)
{
	if (result < 0)
		error_set(error, "cannot listen on %s: %s", name, reason ?: g_strerror(-result));
	return MAX(result, -1);
}

int listener_open_abstract(const char *name, GError **error)
{
	return check(open_listening(name, true, 0777), name, NULL, error);
}

int listener_open_path(const char *path, mode_t mode, GError **error)
{
	int fd = open_listening(path, false, mode);
	struct stat status;

	if (fd == -ENAMETOOLONG)
		return check(fd, path, "a socket's path must be shorter than 108 bytes", error);
	if (fd != -EADDRINUSE)
		return check(fd, path, NULL, error);
	if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
		return check(fd, path, "a file that is not a socket is there", error);
	if (try_connecting(path) != -ECONNREFUSED)
		return check(fd, path, "another program is listening there", error);
	return check(unlink(path) == 0 ? open_listening(path, false, mode) : -errno, path, NULL,
		     error);
}
