#include "collector/cli/control_client.h"

#include <sys/socket.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/cli/control_finder.h"
#include "collector/daemon/processes/procfs.h"

#define SECOND_NS UINT64_C(1000000000)
enum { START_POLL_US = 20000 };

static bool read_pid(struct control_target *target, GError **error)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(g_strstrip(target->pid_text), 10, 1, G_MAXINT32, &number,
					NULL))
		return error_set(error, "--pid takes one process id, not '%s'", target->pid_text);

	struct procfs_identity identity = procfs_read_identity((uint32_t)number);

	/* Tools such as htop show the ids of threads. */
	target->pid = identity.pid ?: (uint32_t)number;
	if (!identity.pid || procfs_read_status(identity.pid).has_ended)
		return error_set(error,
				 "process %u is not running; if it was profiled, read its "
				 "capture with `prof report`",
				 target->pid);
	return true;
}

static bool takes_arguments(const struct command_syntax *syntax)
{
	for (const GOptionEntry *entry = syntax->options; entry->long_name; entry++)
		if (g_str_equal(entry->long_name, G_OPTION_REMAINING))
			return true;
	return false;
}

bool control_target_parse(struct control_target *target, enum control_scope scope,
			  const struct command_syntax *syntax, char **arguments, GError **error)
{
	g_auto(GStrv) stray = NULL;
	const GOptionEntry entries[] = {
		OPTION_TEXT("pid", 'p', &target->pid_text, "PID",
			    "any process of the profiled tree, or its prof-run"),
		OPTION_TEXT("socket", 0, &target->socket, "PATH",
			    scope == CONTROL_ONE_TREE ?
				    "the profd that records it (default: found from the process)" :
				    "all that this profd records (default: $PROF_SOCKET)"),
		OPTION_LIST(takes_arguments(syntax) ? NULL : G_OPTION_REMAINING, &stray, NULL,
			    NULL),
		G_OPTION_ENTRY_NULL,
	};
	const char *variable = g_getenv("PROF_SOCKET");

	if (!command_line_parse(syntax, &(struct shared_syntax){ entries, NULL }, arguments, error))
		return false;
	if (stray)
		return error_set(error,
				 "`%s` takes no argument such as '%s'; name a process with --pid",
				 syntax->name, stray[0]);
	if (target->pid_text)
		return read_pid(target, error);
	if (scope == CONTROL_ONE_TREE)
		return error_set(error, "`%s` needs --pid PID, of a process that is being profiled",
				 syntax->name);
	if (!target->socket && variable && *variable)
		target->socket = g_strdup(variable);
	return target->socket ||
	       error_set(error,
			 "`%s` needs --pid PID of a process that is being profiled, "
			 "or --socket PATH of a profd",
			 syntax->name);
}

void control_target_clear(struct control_target *target)
{
	g_free(target->pid_text);
	g_free(target->socket);
}

static int connect_to(const char *name, bool is_abstract)
{
	return socket_connect(name, is_abstract, TREE_STALL_SECONDS);
}

/* The abstract socket is out of reach in another network namespace, and the path in another root.
 */
static int connect_to_place(const struct control_place *place)
{
	g_autofree char *rooted =
		g_strdup_printf("/proc/%u/root%s", place->witness, place->address.path);
	int fd = connect_to(place->address.abstract_name, true);

	if (fd < 0)
		fd = connect_to(place->address.path, false);
	return fd < 0 ? connect_to(rooted, false) : fd;
}

static bool describe_failure(int result, const struct packet_header *header, GError **error)
{
	char text[256];
	struct line problem = LINE_OVER(text);

	handshake_describe_silence(&problem, result, header);
	return error_set(error, "%s", text);
}

/* Memory grows with what comes, whatever the header claims. */
static int receive_body(int socket, GString *body, size_t size)
{
	for (char buffer[65536]; body->len < size;) {
		long got = sys_retry(read, socket, buffer, MIN(sizeof(buffer), size - body->len));

		if (got <= 0)
			return got ? (int)got : -ECONNRESET;
		g_string_append_len(body, buffer, got);
	}
	return 0;
}

/* NULL with no error if the collector does not have the process. */
static GBytes *receive_answer(struct control_target *target, int socket, GError **error)
{
	g_autoptr(GString) body = g_string_new(NULL);
	struct packet_header header;
	struct packet_fds fds;
	int result;

	do {
		result = packet_receive_header(socket, &header, &fds) ?:
				 receive_body(socket, body, header.size);
		packet_fds_close(&fds);
		/* It is alive, so the request may take its time. */
		setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0 },
			   sizeof(struct timeval));
	} while (!result && header.type == PACKET_READY);
	target->is_gone = result == -ECONNRESET;
	if (result < 0)
		describe_failure(result, &header, error);
	else if (header.type == PACKET_ANSWER)
		return g_string_free_to_bytes(g_steal_pointer(&body));
	else if (header.type != PACKET_NOT_HERE)
		error_set(error, "%s", body->str);
	return NULL;
}

/* Closes the socket. */
static GBytes *converse(struct control_target *target, int socket,
			const struct packet_control *packet, const struct packet_fds *fds,
			GError **error)
{
	/* If this fails, the collector may still have said why. */
	packet_send(socket, PACKET_CONTROL, packet,
		    offsetof(struct packet_control, text) + strlen(packet->text), fds);

	GBytes *answer = receive_answer(target, socket, error);

	close(socket);
	return answer;
}

static GBytes *ask_daemon(struct control_target *target, const struct packet_control *packet,
			  const struct packet_fds *fds, GError **error)
{
	int socket = connect_to(target->socket, false);

	target->is_gone = socket == -ENOENT || socket == -ECONNREFUSED;
	if (socket >= 0)
		return converse(target, socket, packet, fds, error);
	error_set(error, "cannot reach a profd at %s: %s", target->socket,
		  socket == -EACCES ? "it belongs to another user" : g_strerror(-socket));
	return NULL;
}

static GBytes *ask_places(struct control_target *target, struct packet_control *packet,
			  const struct packet_fds *fds, GError **error)
{
	g_autoptr(GArray) places = control_find_places(packet->pid);

	for (guint i = 0; i < places->len; i++) {
		const struct control_place *place = &g_array_index(places, struct control_place, i);
		int socket = connect_to_place(place);

		target->place = *place;
		g_strlcpy(packet->tree, place->address.id, sizeof(packet->tree));

		GBytes *answer = socket >= 0 ? converse(target, socket, packet, fds, error) : NULL;

		if (answer || *error)
			return answer;
	}
	if (procfs_has_name(packet->pid, "profd"))
		error_set(
			error,
			"it is a collector; name a process that it records, or give its --socket to `prof status`");
	else if (places->len &&
		 g_array_index(places, struct control_place, 0).witness == packet->pid)
		error_set(error, "its recording has ended; read the capture with `prof report`");
	return NULL;
}

static void explain_absence(const struct control_target *target, GError **error)
{
	struct procfs_identity identity = procfs_read_identity(target->pid);

	if (!identity.pid || procfs_read_status(target->pid).has_ended)
		error_set(error, "it has ended");
	else if (geteuid() != 0 && identity.uid != geteuid())
		error_set(error, "it belongs to another user; ask as that user or as root");
	else if (target->socket)
		error_set(error, "the profd at %s is not recording it", target->socket);
	else
		error_set(error, "it is not being profiled; start it with `prof-run -- PROGRAM`");
}

/* As after `prof-run ./app & prof top --pid $!`, where the shell may not even have called exec. */
static bool may_be_starting(uint32_t pid)
{
	return pid && !procfs_read_status(pid).has_ended &&
	       procfs_read_age_ns(pid) <
		       (procfs_has_name(pid, "prof-run") ? TREE_STALL_SECONDS : 1) * SECOND_NS;
}

static GBytes *ask_once_started(struct control_target *target, struct packet_control *packet,
				const struct packet_fds *fds, GError **error)
{
	for (;; g_usleep(START_POLL_US)) {
		bool is_last_try = !may_be_starting(target->pid);
		GBytes *answer = target->socket ? ask_daemon(target, packet, fds, error) :
						  ask_places(target, packet, fds, error);

		if (answer || *error || is_last_try)
			return answer;
	}
}

GBytes *control_ask(struct control_target *target, const char *request, const char *text, int fd,
		    GError **error)
{
	struct packet_control packet = { .pid = target->pid };
	struct packet_fds fds = { 0 };
	g_autoptr(GError) failure = NULL;

	g_strlcpy(packet.name, request, sizeof(packet.name));
	if (g_strlcpy(packet.text, text ?: "", sizeof(packet.text)) > CONTROL_TEXT_MAX) {
		error_set(error, "the text must be no longer than %u bytes", CONTROL_TEXT_MAX);
		return NULL;
	}

	int pidfd = target->pid ? (int)sys(pidfd_open, target->pid, 0) : -1;

	packet.flags = (pidfd >= 0 ? CONTROL_HAS_PIDFD : 0) | (fd >= 0 ? CONTROL_HAS_FD : 0);
	if (pidfd >= 0)
		fds.fds[fds.count++] = pidfd;
	if (fd >= 0)
		fds.fds[fds.count++] = fd;

	GBytes *answer = ask_once_started(target, &packet, &fds, &failure);

	if (pidfd >= 0)
		close(pidfd);
	if (answer)
		return answer;
	if (!failure)
		explain_absence(target, &failure);
	if (target->pid)
		g_prefix_error(&failure, "process %u: ", target->pid);
	g_propagate_error(error, g_steal_pointer(&failure));
	return NULL;
}

GBytes *control_ask_collector(struct control_target *target, const char *request, const char *text,
			      GError **error)
{
	struct packet_control packet = { 0 };
	int socket = target->socket ? -1 : connect_to_place(&target->place);
	GBytes *answer = NULL;

	g_strlcpy(packet.name, request, sizeof(packet.name));
	g_strlcpy(packet.text, text, sizeof(packet.text));
	if (target->socket)
		answer = ask_daemon(target, &packet, NULL, error);
	else if (socket >= 0)
		answer = converse(target, socket, &packet, NULL, error);
	else
		target->is_gone = true;
	if (!answer && !*error)
		error_set(error, "the collector has ended");
	return answer;
}
