#include "collector/daemon/serving/stream_link.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"

/* Less than the first process waits for its own collector. */
enum { GREETING_SECONDS = TREE_STALL_SECONDS - 1 };

void stream_link_close(struct stream_link *link)
{
	if (link->socket >= 0)
		close(link->socket);
	link->socket = -1;
}

bool stream_link_receive(struct stream_link *link, GError **error)
{
	struct packet_header header;
	struct packet_fds fds;
	char text[sizeof(struct packet_stream_ready) + 1] = "";
	struct line problem = LINE_OVER(text);
	int result = packet_receive(link->socket, &header, text, sizeof(text) - 1, &fds);

	packet_fds_close(&fds);
	if (result < 0)
		handshake_describe_silence(&problem, result, &header);
	else
		text[header.size] = 0;
	link->is_refused = !result && header.type != PACKET_READY && header.type != PACKET_ANSWER;
	if (result < 0 || link->is_refused) {
		stream_link_close(link);
		return error_set(error, "%s", text);
	}
	if (!link->path) {
		struct packet_stream_ready ready;

		memcpy(&ready, text, sizeof(ready));
		link->limits = (struct archive_limits){ ready.keep_bytes, ready.period_ns };
		link->path = g_strndup(ready.path, sizeof(ready.path));
	}
	link->is_delivered = header.type == PACKET_ANSWER;
	return true;
}

bool stream_link_send(struct stream_link *link, enum packet_type type, const void *body,
		      size_t size, GError **error)
{
	if (packet_send(link->socket, type, body, size, NULL) == 0)
		return true;
	/* profd may have said why it hung up. */
	shutdown(link->socket, SHUT_RDWR);
	while (stream_link_receive(link, error))
		;
	return false;
}

/* The other end may be anyone's, as a forwarded one is; but not just anyone may have put it there.
 */
static bool may_be_squatted(const char *path)
{
	g_autofree char *folder_path = g_path_get_dirname(path);
	struct stat socket, folder;

	return lstat(path, &socket) == 0 && stat(folder_path, &folder) == 0 &&
	       folder.st_mode & S_IWOTH && socket.st_uid != geteuid() && socket.st_uid != 0 &&
	       socket.st_uid != folder.st_uid;
}

bool stream_link_open(struct stream_link *link, const char *socket_path, GBytes *greeting,
		      GError **error)
{
	g_free(link->path);
	*link = (struct stream_link){ .socket = -1 };
	if (may_be_squatted(socket_path))
		return error_set(error,
				 "it is another user's, in a folder where anyone may have put it");

	int socket = socket_connect(socket_path, false, GREETING_SECONDS);

	if (socket < 0)
		return error_set(error, "%s",
				 socket == -EACCES ?
					 "it is for another user, whose profd needs --allow" :
					 g_strerror(-socket));
	link->socket = socket;
	if (!stream_link_send(link, PACKET_STREAM, g_bytes_get_data(greeting, NULL),
			      g_bytes_get_size(greeting), error) ||
	    !stream_link_receive(link, error))
		return false;
	socket_set_patience(socket, STREAM_SILENCE_SECONDS);
	return true;
}
