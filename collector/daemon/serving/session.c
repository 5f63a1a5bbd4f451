#include "collector/daemon/serving/session.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/locked.h"
#include "collector/daemon/messages.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/daemon/serving/control_session.h"
#include "collector/daemon/serving/log.h"
#include "collector/daemon/serving/stream_receiver.h"
#include "protocol/output.h"

struct connection {
	int socket;
	struct ucred peer;
	struct visit *visit;
	/* The latest packet. Its last byte stays zero, which ends any text. */
	struct packet_header header;
	struct packet_fds fds;
	union {
		struct packet_open open;
		struct tree_address join;
		struct packet_control control;
		struct wire_module module;
		char bytes[sizeof(struct packet_open) + 1];
	} body;
};

void sessions_init(struct sessions *sessions)
{
	g_mutex_init(&sessions->lock);
	sessions->start_ns = monotonic_ns();
	sessions->recordings = g_hash_table_new(g_str_hash, g_str_equal);
}

void sessions_randomize(char *text, size_t size)
{
	if (sys_retry(getrandom, text, size, 0) != (long)size)
		g_error("the kernel gives no random numbers");
	for (size_t i = 0; i < size; i++)
		text[i] = "0123456789abcdef"[text[i] & 15];
	text[size - 1] = 0;
}

static bool receive(struct connection *connection, GError **error)
{
	char text[256];
	struct line problem = LINE_OVER(text);

	packet_fds_close(&connection->fds);

	int result = packet_receive(connection->socket, &connection->header, &connection->body,
				    sizeof(connection->body.open), &connection->fds);

	if (result == 0) {
		connection->body.bytes[connection->header.size] = 0;
		return true;
	}
	if (result != -EPROTONOSUPPORT)
		return error_set(error, "the handshake failed: %s", g_strerror(-result));
	handshake_describe_mismatch(&problem, connection->header.version, WIRE_VERSION);
	return error_set(error, "%s", text);
}

static int take_last_fd(struct connection *connection)
{
	return connection->fds.count ? connection->fds.fds[--connection->fds.count] : -1;
}

/* Takes the rest of what a client sends, and answers. */
static bool admit(struct connection *connection, struct recording *recording, GError **error)
{
	uint32_t pid = (uint32_t)connection->peer.pid;

	while (receive(connection, error)) {
		if (connection->header.type == PACKET_READY) {
			recording_welcome(recording, connection->socket, pid);
			return true;
		}
		if (connection->header.type != PACKET_MODULE ||
		    connection->header.size < sizeof(struct wire_module))
			return error_set(error, "the handshake failed: an unexpected packet");
		if (connection->fds.count)
			recording_offer_module(recording, pid, &connection->body.module,
					       connection->body.bytes + sizeof(struct wire_module),
					       take_last_fd(connection));
	}
	return false;
}

/* Takes as long wherever they differ. */
static bool tokens_match(const struct tree_address *a, const struct tree_address *b)
{
	int difference = 0;

	for (size_t i = 0; i < HANDSHAKE_TOKEN_SIZE; i++)
		difference |= a->token[i] ^ b->token[i];
	return !difference;
}

GPtrArray *sessions_list(struct sessions *sessions, const char *id)
{
	LOCKED(&sessions->lock);
	GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)recording_unref);
	void *recording = g_hash_table_lookup(sessions->recordings, id);
	GHashTableIter iterator;

	if (recording)
		g_ptr_array_add(found, recording_ref(recording));
	g_hash_table_iter_init(&iterator, sessions->recordings);
	while (!*id && g_hash_table_iter_next(&iterator, NULL, &recording))
		g_ptr_array_add(found, recording_ref(recording));
	return found;
}

static bool join(struct sessions *sessions, struct connection *connection, GError **error)
{
	struct tree_address *address = &connection->body.join;

	address->id[HANDSHAKE_ID_SIZE] = 0;
	g_mutex_lock(&sessions->lock);

	struct recording *found = g_hash_table_lookup(sessions->recordings, address->id);
	g_autoptr(recording) recording = found ? recording_ref(found) : NULL;

	g_mutex_unlock(&sessions->lock);
	if (!recording || (connection->peer.uid != geteuid() &&
			   !tokens_match(address, recording_address(recording))))
		return error_set(error,
				 "the run that started this program is over, or is not yours");
	lobby_leave(connection->visit);
	return admit(connection, recording, error);
}

static int create_output(const struct sessions *sessions, struct packet_open *open, uint32_t pid,
			 GError **error)
{
	char text[PATH_MAX + 256];
	struct line path = LINE_OVER(open->output_path), problem = LINE_OVER(text);
	int fd = output_create(sessions->folder ?: g_get_tmp_dir(), open->command, (int)pid, "",
			       &path, &problem);

	if (fd < 0)
		error_set(error, "%s", text);
	return fd;
}

static struct capture_command command_of(struct connection *connection)
{
	return message_command(connection->body.open.command,
			       connection->header.size - offsetof(struct packet_open, command));
}

static bool open_stream(struct sessions *sessions, struct connection *connection,
			struct recording_request *request, GError **error)
{
	struct packet_open *open = &connection->body.open;
	struct stat status;

	if (open->flags & OPEN_HAS_OUTPUT &&
	    (fstat(connection->fds.fds[0], &status) != 0 || !S_ISREG(status.st_mode)))
		return error_set(error,
				 "a stream is sent from its capture, and %s is no regular file",
				 open->output_path);
	open->command_pid = request->pid;
	request->sender = sessions->sender =
		stream_sender_new(sessions->stream_to, open, connection->header.size, error);
	return request->sender != NULL;
}

static struct recording *start(struct sessions *sessions, struct connection *connection,
			       GError **error)
{
	struct packet_open *open = &connection->body.open;
	bool has_output = open->flags & OPEN_HAS_OUTPUT,
	     has_summary = open->flags & OPEN_HAS_SUMMARY;
	uint32_t peer_pid = (uint32_t)connection->peer.pid;
	struct recording_request request = {
		.command = command_of(connection),
		.label = open->label,
		.path = open->output_path,
		.flags = open->flags,
		.obstacle = open->obstacle,
		.sampling = open->sampling,
		.sample_bytes = MIN(open->sample_bytes, SAMPLE_BYTES_MAX),
		.sample_seed = open->sample_seed ?: g_random_int(),
		.is_shared = sessions->folder,
		.pid = peer_pid,
		.address = sessions->address,
		.print_summary = sessions->print_summary,
		.on_finished = has_output ? NULL : sessions->on_finished,
	};

	if (!peer_pid) {
		error_set(error, "the collector cannot see into this program's PID namespace");
		return NULL;
	}
	if (connection->fds.count != MAX((unsigned)has_output + has_summary, 1)) {
		error_set(error, "no descriptors came over the socket; if it is forwarded, use "
				 "--transport=stream or PROF_TRANSPORT=stream");
		return NULL;
	}
	if (open->flags & OPEN_SUPERVISED) {
		/* The client of a shared collector may have process ids of its own. */
		request.pid =
			(sessions->folder ? procfs_find_child(peer_pid, open->command_pid) : 0) ?:
				open->command_pid;
		request.ppid = peer_pid;
	}
	if (sessions->stream_to && !open_stream(sessions, connection, &request, error))
		return NULL;
	request.limits = request.sender ? stream_sender_limits(request.sender) : sessions->limits;
	request.limits.keep_bytes = open->keep_bytes ?: request.limits.keep_bytes;
	if (!has_output &&
	    (request.output_fd = create_output(sessions, open, request.pid, error)) < 0)
		return NULL;
	request.summary_fd = has_summary ? take_last_fd(connection) : -1;
	if (has_output)
		request.output_fd = take_last_fd(connection);
	sessions_randomize(request.address.id, sizeof(request.address.id));
	sessions_randomize(request.address.token, sizeof(request.address.token));

	struct recording *recording = recording_start(&request, error);

	if (recording)
		log_info("recording %s, pid %u, into %s",
			 request.command.size ? request.command.bytes : "a program", request.pid,
			 request.path);
	else if (!has_output)
		output_abandon(request.path);
	return recording;
}

static bool record(struct sessions *sessions, struct connection *connection, GError **error)
{
	g_autoptr(recording) recording = start(sessions, connection, error);

	if (!recording)
		return false;

	const char *id = recording_address(recording)->id;

	g_mutex_lock(&sessions->lock);
	g_hash_table_insert(sessions->recordings, (char *)id, recording);
	if (sessions->is_stopping)
		recording_interrupt(recording);
	g_mutex_unlock(&sessions->lock);
	if (!admit(connection, recording, NULL))
		recording_interrupt(recording);
	shutdown(connection->socket, SHUT_RDWR);
	recording_run(recording);
	g_mutex_lock(&sessions->lock);
	g_hash_table_remove(sessions->recordings, id);
	g_mutex_unlock(&sessions->lock);
	sessions->on_ended();
	return true;
}

static bool receive_stream(struct sessions *sessions, struct connection *connection, GError **error)
{
	char id[HANDSHAKE_ID_SIZE + 1] = "";

	sessions_randomize(id, sizeof(id));
	lobby_seat(connection->visit);
	return stream_receive(sessions, connection->socket,
			      &(struct board_entry){ .id = id,
						     .label = connection->body.open.label,
						     .command = command_of(connection),
						     .pid = connection->body.open.command_pid,
						     .uid = connection->peer.uid,
						     .is_stream = true },
			      error);
}

/* For OPEN and STREAM. */
static bool take_tree(struct sessions *sessions, struct connection *connection, GError **error)
{
	struct packet_open *open = &connection->body.open;
	bool is_stream = connection->header.type == PACKET_STREAM && sessions->folder;
	uid_t user = connection->peer.uid;

	open->label[sizeof(open->label) - 1] = open->output_path[sizeof(open->output_path) - 1] = 0;
	if (user != geteuid() && user != 0 &&
	    !guests_include(sessions->guests, connection->socket, &connection->peer))
		return error_set(error, "it is for another user, whose profd needs --allow %u",
				 user);
	if (user != geteuid() && !is_stream)
		return error_set(error, "the collector is another user's, and takes only "
					"--transport=stream from guests");
	if (sessions->folder && !lobby_has_room(connection->visit, error))
		return false;
	if (is_stream)
		return receive_stream(sessions, connection, error);
	lobby_leave(connection->visit);
	return record(sessions, connection, error);
}

static bool serve_request(struct sessions *sessions, struct connection *connection, GError **error)
{
	if (connection->peer.uid != 0 && connection->peer.uid != geteuid())
		return error_set(
			error,
			"the collector belongs to another user; ask as that user or as root");
	lobby_leave(connection->visit);
	return control_session_serve(sessions, connection->socket, &connection->body.control,
				     &connection->fds, error);
}

static bool converse(struct sessions *sessions, struct connection *connection, bool is_side_door,
		     GError **error)
{
	if (!receive(connection, error))
		return false;
	if (connection->header.type == PACKET_JOIN &&
	    connection->header.size == sizeof(connection->body.join))
		return join(sessions, connection, error);
	if (connection->header.type == PACKET_CONTROL &&
	    connection->header.size >= offsetof(struct packet_control, text) &&
	    connection->header.size < sizeof(connection->body.control))
		return serve_request(sessions, connection, error);
	if ((connection->header.type != PACKET_OPEN && connection->header.type != PACKET_STREAM) ||
	    connection->header.size < offsetof(struct packet_open, command))
		return error_set(error, "the handshake failed: an unexpected packet");
	if (is_side_door)
		return error_set(error, "a run can only be started on a profd's --socket");
	return take_tree(sessions, connection, error);
}

void sessions_refuse(int socket, const GError *error)
{
	packet_send(socket, PACKET_REFUSED, error->message, MIN(strlen(error->message), 1024),
		    NULL);
}

void sessions_dismiss(int socket, const GError *error)
{
	int64_t deadline_us = g_get_monotonic_time() + G_TIME_SPAN_SECOND;
	char unread[4096];

	sessions_refuse(socket, error);
	shutdown(socket, SHUT_WR);
	socket_set_patience(socket, 1);
	while (recv(socket, unread, sizeof(unread), 0) > 0 && g_get_monotonic_time() < deadline_us)
		;
}

void sessions_serve(struct sessions *sessions, struct visit *visit, bool is_side_door)
{
	g_autofree struct connection *connection = g_new(struct connection, 1);
	g_autoptr(GError) error = NULL;

	connection->visit = visit;
	connection->socket = visit->socket;
	connection->peer = visit->peer;
	connection->fds.count = 0;
	socket_set_timeouts(visit->socket);
	if (!converse(sessions, connection, is_side_door, &error)) {
		log_refusal("refused pid %d of user %u: %s", visit->peer.pid, visit->peer.uid,
			    error->message);
		sessions_dismiss(visit->socket, error);
	}
	packet_fds_close(&connection->fds);
	lobby_leave(visit);
	close(visit->socket);
}

void sessions_stop(struct sessions *sessions)
{
	LOCKED(&sessions->lock);
	GHashTableIter iterator;
	void *recording;

	sessions->is_stopping = true;
	g_hash_table_iter_init(&iterator, sessions->recordings);
	while (g_hash_table_iter_next(&iterator, NULL, &recording))
		recording_interrupt(recording);
}
