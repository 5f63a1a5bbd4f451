#include "collector/daemon/serving/server.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/serving/aftercare.h"
#include "collector/daemon/serving/listener.h"
#include "collector/daemon/serving/log.h"
#include "collector/daemon/serving/notify.h"
#include "collector/daemon/serving/session.h"
#include "protocol/launch.h"
#include "protocol/output.h"

enum { RETRY_US = 10000 };
enum { WATCH_SIGNALS, WATCH_PATH, WATCH_ABSTRACT, WATCH_COUNT };

struct job {
	struct visit visit;
	bool is_side_door;
};

static struct {
	struct server_options options;
	struct sessions sessions;
	GThreadPool *threads;
	struct aftercare *aftercare;
} server;

static bool is_private(void)
{
	return !server.options.socket;
}

static void remove_socket(void)
{
	if (server.sessions.address.path[0])
		unlink(server.options.socket ?: server.sessions.address.path);
}

/* Without freeing anything: the user is waiting. */
static _Noreturn void end_private(void)
{
	remove_socket();
	_exit(0);
}

static void on_finished(const char *path, int fd)
{
	if (is_private()) {
		stream_sender_finish(server.sessions.sender, path, true);
		return;
	}
	server.sessions.saved++;
	log_info("saved %s", path);
	aftercare_add(server.aftercare, path, fd);
}

static void on_ended(void)
{
	if (!is_private())
		return;
	remove_socket();
	if (server.sessions.sender)
		stream_sender_free(server.sessions.sender, &server.sessions.is_stopping);
	end_private();
}

static void serve(void *data, G_GNUC_UNUSED void *unused)
{
	g_autofree struct job *job = data;

	sessions_serve(&server.sessions, &job->visit, job->is_side_door);
	if (!is_private() || job->is_side_door)
		return;
	/* A recording would have ended this process. */
	output_abandon_unclaimed(g_getenv(LAUNCH_OUTPUT_VARIABLE) ?: "");
	end_private();
}

static void start_job(int socket, bool is_side_door)
{
	struct job *job = g_new(struct job, 1);
	socklen_t size = sizeof(job->visit.peer);

	*job = (struct job){ { .socket = socket, .peer.uid = (uid_t)-1 }, is_side_door };
	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &job->visit.peer, &size);
	lobby_enter(&job->visit);
	/* If no thread can be made now, the job waits for one that is there. */
	g_thread_pool_push(server.threads, job, NULL);
}

static void accept_connection(int listener, bool is_side_door)
{
	int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (socket >= 0)
		start_job(socket, is_side_door);
	else if (errno != EAGAIN) /* out of descriptors, the listener stays ready */
		g_usleep(RETRY_US);
}

/* A private collector inherits the limits that were meant for the host. */
static void raise_limits(void)
{
	static const int resources[] = { RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_AS,
					 RLIMIT_DATA,	RLIMIT_CPU,   RLIMIT_NPROC };
	struct rlimit limit;

	for (size_t i = 0; i < LENGTH(resources); i++) {
		if (getrlimit(resources[i], &limit) == 0) {
			limit.rlim_cur = limit.rlim_max;
			setrlimit(resources[i], &limit);
		}
	}
}

static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	/* Under nohup, or as a shell's background job, these were meant not to end it. */
	for (int number = SIGHUP; number <= SIGINT; number++)
		if (signal(number, SIG_DFL) == SIG_IGN && signal(number, SIG_IGN) != SIG_ERR)
			sigdelset(&signals, number);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static bool open_listeners(struct pollfd *watched, GError **error)
{
	struct tree_address *address = &server.sessions.address;
	char id[HANDSHAKE_ID_SIZE + 1];

	sessions_randomize(id, sizeof(id));
	address->owner_uid = geteuid();
	g_snprintf(address->abstract_name, sizeof(address->abstract_name), "prof-%s", id);
	if ((watched[WATCH_ABSTRACT].fd = listener_open_abstract(address->abstract_name, error)) <
	    0)
		return false;

	/* A private one only admits processes to its tree, which may have changed their user. */
	g_autofree char *path = is_private() ? g_strdup_printf(P_tmpdir "/prof-%s.socket", id) :
					       g_canonicalize_filename(server.options.socket, NULL);

	watched[WATCH_PATH].fd =
		is_private() ? listener_open_path(path, 0666, NULL) :
			       listener_open_path(server.options.socket,
						  server.options.guests ? 0666 : 0600, error);
	if (watched[WATCH_PATH].fd >= 0)
		g_strlcpy(address->path, path, sizeof(address->path));
	return watched[WATCH_PATH].fd >= 0 || is_private();
}

static void open_service(const struct server_options *options)
{
	log_open();
	log_info("listening on %s; captures go to %s", options->socket, options->folder);
	server.aftercare = aftercare_open(&(struct aftercare_options){
		options->folder, options->on_capture, options->retained_bytes });
	notify_service_manager("READY=1");
}

static void close_service(void)
{
	aftercare_close(server.aftercare);
	log_info("stopped");
	log_close();
}

bool server_run(const struct server_options *options, GError **error)
{
	struct pollfd watched[WATCH_COUNT] = { { .fd = catch_signals(), .events = POLLIN },
					       { .events = POLLIN },
					       { .events = POLLIN } };

	server.options = *options;
	server.sessions = (struct sessions){ .folder = options->folder,
					     .print_summary = options->print_summary,
					     .guests = options->guests,
					     .retained_bytes = options->retained_bytes,
					     .stream_to = options->stream_to,
					     .limits = options->limits,
					     .on_finished = on_finished,
					     .on_ended = on_ended };
	sessions_init(&server.sessions);
	raise_limits();
	if (!open_listeners(watched, error))
		return false;
	server.threads = g_thread_pool_new(serve, NULL, -1, FALSE, NULL);
	if (is_private())
		start_job(LAUNCH_SOCKET_FD, false);
	else
		open_service(options);
	while (!watched[WATCH_SIGNALS].revents) {
		if (poll(watched, WATCH_COUNT, -1) <= 0)
			continue;
		for (int i = WATCH_PATH; i < WATCH_COUNT; i++)
			if (watched[i].revents)
				accept_connection(watched[i].fd,
						  i == WATCH_ABSTRACT || is_private());
	}
	remove_socket();
	for (int i = 0; i < WATCH_COUNT; i++)
		close(watched[i].fd);
	sessions_stop(&server.sessions);
	lobby_close();
	g_thread_pool_free(server.threads, FALSE, TRUE);
	if (!is_private())
		close_service();
	return true;
}
