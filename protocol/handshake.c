#include "protocol/handshake.h"

#include <string.h>
#include <sys/socket.h>

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int) * HANDSHAKE_MAX_FDS)];
};

int packet_send(int socket, enum packet_type type, const void *body, size_t size,
		const struct packet_fds *fds)
{
	struct packet_header header = { HANDSHAKE_MAGIC, WIRE_VERSION, type, (uint32_t)size };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)body, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = LENGTH(parts) };
	union fd_space space = { 0 };

	if (fds && fds->count) {
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(sizeof(int) * fds->count);
		memcpy(CMSG_DATA(&space.header), fds->fds, sizeof(int) * fds->count);
		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(sizeof(int) * fds->count);
	}
	while (parts[0].iov_len || parts[1].iov_len) {
		long sent = sys_retry(sendmsg, socket, &message, MSG_NOSIGNAL);

		if (sent < 0)
			return (int)sent;
		for (struct iovec *part = parts; part < parts + LENGTH(parts); part++) {
			size_t taken = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;

			part->iov_base = (char *)part->iov_base + taken;
			part->iov_len -= taken;
			sent -= (long)taken;
		}
		message.msg_controllen = 0;
	}
	return 0;
}

/* The kernel closes the descriptors that find no room in `fds`. */
static int receive_all(int socket, void *buffer, size_t size, struct packet_fds *fds)
{
	for (struct iovec rest = { buffer, size }; rest.iov_len;) {
		union fd_space space;
		struct msghdr message = {
			.msg_iov = &rest,
			.msg_iovlen = 1,
			.msg_control = &space,
			.msg_controllen = fds->count ? 0 : sizeof(space),
		};
		long received = sys_retry(recvmsg, socket, &message, MSG_CMSG_CLOEXEC);

		if (received <= 0)
			return received ? (int)received : -ECONNRESET;
		if (message.msg_controllen && space.header.cmsg_type == SCM_RIGHTS) {
			fds->count =
				(unsigned)((space.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
			memcpy(fds->fds, CMSG_DATA(&space.header), sizeof(int) * fds->count);
		}
		rest.iov_base = (char *)rest.iov_base + received;
		rest.iov_len -= (size_t)received;
	}
	return 0;
}

int packet_receive_header(int socket, struct packet_header *header, struct packet_fds *fds)
{
	fds->count = 0;

	int result = receive_all(socket, header, sizeof(*header), fds);

	if (result < 0)
		return result;
	if (header->magic != HANDSHAKE_MAGIC)
		return -EPROTO;
	return header->version == WIRE_VERSION ? 0 : -EPROTONOSUPPORT;
}

int packet_receive(int socket, struct packet_header *header, void *body, size_t capacity,
		   struct packet_fds *fds)
{
	int result = packet_receive_header(socket, header, fds);

	if (result < 0)
		return result;
	return header->size > capacity ? -EPROTO : receive_all(socket, body, header->size, fds);
}

void packet_fds_close(struct packet_fds *fds)
{
	for (unsigned i = 0; i < fds->count; i++)
		sys(close, fds->fds[i]);
	fds->count = 0;
}

void socket_set_timeouts(int socket)
{
	socket_set_patience(socket, TREE_STALL_SECONDS);
}

void socket_set_patience(int socket, int seconds)
{
	struct timeval timeout = { .tv_sec = seconds };

	sys(setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	sys(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
}

unsigned socket_address(struct sockaddr_un *address, const char *name, bool is_abstract)
{
	size_t length = strlen(name);

	if (!length || length >= sizeof(address->sun_path))
		return 0;
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path + is_abstract, name, length);
	return (unsigned)(offsetof(struct sockaddr_un, sun_path) + length + 1);
}

int socket_connect(const char *name, bool is_abstract, int seconds)
{
	struct sockaddr_un address;
	unsigned size = socket_address(&address, name, is_abstract);
	int fd = size ? (int)sys(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -ENAMETOOLONG;

	if (fd < 0)
		return fd;
	socket_set_patience(fd, seconds);

	int result = (int)sys_retry(connect, fd, &address, size);

	if (result < 0)
		sys(close, fd);
	return result ?: fd;
}

void handshake_describe_silence(struct line *problem, int result,
				const struct packet_header *header)
{
	if (result == -EPROTONOSUPPORT)
		handshake_describe_mismatch(problem, WIRE_VERSION, header->version);
	else
		line_add(problem, "the collector did not answer: ",
			 result == -EAGAIN     ? "it is stopped or overloaded" :
			 result == -EPROTO     ? "that socket belongs to some other program" :
			 result == -ECONNRESET ? "it has ended, or the link to it was cut" :
						 strerror(-result));
}

void handshake_describe_mismatch(struct line *problem, uint32_t library, uint32_t collector)
{
	line_add(problem, "the program's side of prof speaks protocol version ");
	line_add_number(problem, library);
	line_add(problem, " but the collector speaks version ");
	line_add_number(problem, collector);
	line_add(problem, "; use libprof.so, prof-run and profd from one release");
}
