#include "collector/daemon/serving/control_session.h"

#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/daemon/serving/control.h"

/* The answer goes out before a private collector may end. */
static enum control_result ask(struct recording *recording, struct control_call *call)
{
	struct control_queue *queue = recording_control(recording);
	g_autoptr(GError) error = NULL;
	enum control_result result = control_queue_call(queue, call, &error);

	if (result == CONTROL_DONE)
		packet_send(call->socket, PACKET_ANSWER, call->answer->str, call->answer->len,
			    NULL);
	else if (result == CONTROL_FAILED)
		sessions_refuse(call->socket, error);
	control_queue_leave(queue);
	return result;
}

static void ask_each(const GPtrArray *recordings, struct control_call *call)
{
	for (guint i = 0; i < recordings->len; i++)
		if (ask(recordings->pdata[i], call) != CONTROL_NOT_HERE)
			return;
	packet_send(call->socket, PACKET_NOT_HERE, NULL, 0, NULL);
}

static bool ask_collector(struct control_call *call, GError **error)
{
	if (!call->request->finish(call, error))
		return false;
	packet_send(call->socket, PACKET_ANSWER, call->answer->str, call->answer->len, NULL);
	return true;
}

bool control_session_serve(struct sessions *sessions, int socket, struct packet_control *packet,
			   struct packet_fds *fds, GError **error)
{
	bool has_pidfd = packet->flags & CONTROL_HAS_PIDFD, has_fd = packet->flags & CONTROL_HAS_FD;

	packet->name[sizeof(packet->name) - 1] = packet->tree[sizeof(packet->tree) - 1] = 0;

	g_autoptr(GString) answer = g_string_new(NULL);
	struct control_call call = { .request = control_request_find(packet->name),
				     .pid = packet->pid,
				     .text = packet->text,
				     .socket = socket,
				     .sessions = sessions,
				     .answer = answer };

	if (!call.request)
		return error_set(error,
				 "the collector knows no request '%s'; it is older than prof",
				 packet->name);
	if (!call.request->run)
		return ask_collector(&call, error);
	if (fds->count != (unsigned)has_pidfd + has_fd)
		return error_set(error, "this needs a socket of the collector's own machine, "
					"not one that is forwarded");
	if (!call.pid && !*packet->tree)
		return error_set(error, "the request names no process");
	if (has_pidfd && !(call.pid = procfs_pid_of_pidfd((uint32_t)getpid(), fds->fds[0]))) {
		packet_send(socket, PACKET_NOT_HERE, NULL, 0, NULL);
		return true;
	}
	/* A client that has given up must not have its request carried out later. */
	if (packet_send(socket, PACKET_READY, NULL, 0, NULL) < 0)
		return true;
	call.fd = has_fd ? fds->fds[--fds->count] : -1;

	g_autoptr(GPtrArray) recordings = sessions_list(sessions, packet->tree);

	ask_each(recordings, &call);
	if (call.fd >= 0)
		close(call.fd);
	return true;
}
