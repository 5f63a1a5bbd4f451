#include "collector/daemon/serving/notify.h"

#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/handshake.h"

void notify_service_manager(const char *state)
{
	const char *name = g_getenv("NOTIFY_SOCKET");
	bool is_abstract = name && *name == '@';
	struct sockaddr_un address;
	unsigned size = name ? socket_address(&address, name + is_abstract, is_abstract) : 0;
	int fd = size ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;

	if (fd < 0)
		return;
	sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address, size);
	close(fd);
}
