#include "collector/daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/listener.h"
#include "collector/daemon/session.h"
#include "protocol/launch.h"

/* Any user can connect to the abstract socket, but must not crowd the owner out. */
enum { STRANGERS_MAX = 128, RETRY_US = 10000 };
enum { WATCH_SIGNALS, WATCH_PATH, WATCH_ABSTRACT, WATCH_COUNT };

struct job {
	int socket;
	bool may_open, is_stranger;
};

static struct {
	struct server_options options;
	struct sessions sessions;
	GThreadPool *threads;
	_Atomic unsigned strangers;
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

static void on_finished(const char *path)
{
	if (is_private())
		end_private();
	server.sessions.saved++;
	server.options.note("saved %s", path);
}

static void serve(void *data, void *unused)
{
	g_autofree struct job *job = data;

	(void)unused;
	sessions_serve(&server.sessions, job->socket, job->may_open);
	server.strangers -= job->is_stranger;
	if (is_private() && job->may_open)
		end_private();
}

static void start_job(struct job job)
{
	/* If no thread can be made now, the job waits for one that is there. */
	g_thread_pool_push(server.threads, g_memdup2(&job, sizeof(job)), NULL);
}

static void accept_connection(int listener, bool is_public)
{
	struct job job = { .socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC) };
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (job.socket < 0) {
		/* Out of descriptors, the listener would stay ready and this would spin. */
		if (errno != EAGAIN)
			g_usleep(RETRY_US);
		return;
	}
	job.is_stranger = getsockopt(job.socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
			  peer.uid != geteuid();
	job.may_open = !job.is_stranger && !is_public;
	if (job.is_stranger && server.strangers >= STRANGERS_MAX) {
		close(job.socket);
		return;
	}
	server.strangers += job.is_stranger;
	start_job(job);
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

	watched[WATCH_PATH].fd = is_private() ?
					 listener_open_path(path, 0666, NULL) :
					 listener_open_path(server.options.socket, 0600, error);
	if (watched[WATCH_PATH].fd >= 0)
		g_strlcpy(address->path, path, sizeof(address->path));
	return watched[WATCH_PATH].fd >= 0 || is_private();
}

bool server_run(const struct server_options *options, GError **error)
{
	struct pollfd watched[WATCH_COUNT] = { { .fd = catch_signals(), .events = POLLIN },
					       { .events = POLLIN },
					       { .events = POLLIN } };

	server.options = *options;
	server.sessions = (struct sessions){ .folder = options->folder,
					     .print_summary = options->print_summary,
					     .on_finished = on_finished };
	sessions_init(&server.sessions);
	raise_limits();
	if (!open_listeners(watched, error))
		return false;
	server.threads = g_thread_pool_new(serve, NULL, -1, FALSE, NULL);
	if (is_private())
		start_job((struct job){ .socket = LAUNCH_SOCKET_FD, .may_open = true });
	else
		options->note("listening on %s; captures go to %s", options->socket,
			      options->folder);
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
	g_thread_pool_free(server.threads, FALSE, TRUE);
	return true;
}
