#include "collector/daemon/session.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/control_session.h"
#include "collector/daemon/messages.h"
#include "collector/daemon/procfs.h"
#include "protocol/output.h"

struct connection {
	int socket;
	struct ucred peer;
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
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sessions->lock);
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
	return admit(connection, recording, error);
}

static int create_output(const struct sessions *sessions, struct packet_open *open, uint32_t pid,
			 GError **error)
{
	char text[PATH_MAX + 256];
	struct line path = LINE_OVER(open->output_path), problem = LINE_OVER(text);
	int fd = output_create(sessions->folder, open->command, (int)pid, &path, &problem);

	if (fd < 0)
		error_set(error, "%s", text);
	return fd;
}

static struct recording *start(const struct sessions *sessions, struct connection *connection,
			       GError **error)
{
	struct packet_open *open = &connection->body.open;
	bool has_output = open->flags & OPEN_HAS_OUTPUT,
	     has_summary = open->flags & OPEN_HAS_SUMMARY;
	uint32_t peer_pid = (uint32_t)connection->peer.pid;
	struct recording_request request = {
		.command = message_command(open->command,
					   connection->header.size -
						   offsetof(struct packet_open, command)),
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
	};

	if (!peer_pid) {
		error_set(error, "the collector cannot see into this program's PID namespace");
		return NULL;
	}
	if (connection->fds.count != (unsigned)has_output + has_summary ||
	    (!has_output && !sessions->folder)) {
		error_set(error,
			  "no descriptors came over the socket, which must not be forwarded");
		return NULL;
	}
	if (open->flags & OPEN_SUPERVISED) {
		/* The client of a shared collector may have process ids of its own. */
		request.pid =
			(sessions->folder ? procfs_find_child(peer_pid, open->command_pid) : 0) ?:
				open->command_pid;
		request.ppid = peer_pid;
	}
	open->label[sizeof(open->label) - 1] = open->output_path[sizeof(open->output_path) - 1] = 0;
	if (!has_output &&
	    (request.output_fd = create_output(sessions, open, request.pid, error)) < 0)
		return NULL;
	request.summary_fd = has_summary ? take_last_fd(connection) : -1;
	if (has_output)
		request.output_fd = take_last_fd(connection);
	sessions_randomize(request.address.id, sizeof(request.address.id));
	sessions_randomize(request.address.token, sizeof(request.address.token));
	return recording_start(&request, error);
}

static bool record(struct sessions *sessions, struct connection *connection, GError **error)
{
	g_autoptr(recording) recording = start(sessions, connection, error);

	if (!recording)
		return false;

	g_autofree char *path = g_strdup(connection->body.open.output_path);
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
	sessions->on_finished(path);
	return true;
}

static bool converse(struct sessions *sessions, struct connection *connection, bool may_open,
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
		return control_session_serve(sessions, connection->socket, connection->peer.uid,
					     &connection->body.control, &connection->fds, error);
	if (connection->header.type != PACKET_OPEN ||
	    connection->header.size < offsetof(struct packet_open, command))
		return error_set(error, "the handshake failed: an unexpected packet");
	if (!may_open)
		return error_set(error,
				 "only the collector's owner may start a run, on its socket");
	return record(sessions, connection, error);
}

void sessions_refuse(int socket, const GError *error)
{
	packet_send(socket, PACKET_REFUSED, error->message, MIN(strlen(error->message), 1024),
		    NULL);
}

void sessions_serve(struct sessions *sessions, int socket, bool may_open)
{
	g_autofree struct connection *connection = g_new(struct connection, 1);
	g_autoptr(GError) error = NULL;
	socklen_t size = sizeof(connection->peer);

	connection->socket = socket;
	connection->fds.count = 0;
	connection->peer = (struct ucred){ .uid = (uid_t)-1 };
	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &connection->peer, &size);
	socket_set_timeouts(socket);
	if (!converse(sessions, connection, may_open, &error))
		sessions_refuse(socket, error);
	packet_fds_close(&connection->fds);
	close(socket);
}

void sessions_stop(struct sessions *sessions)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sessions->lock);
	GHashTableIter iterator;
	void *recording;

	sessions->is_stopping = true;
	g_hash_table_iter_init(&iterator, sessions->recordings);
	while (g_hash_table_iter_next(&iterator, NULL, &recording))
		recording_interrupt(recording);
}
