#include "protocol/launch.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/environment.h"
#include "protocol/output.h"

/* The collector gets only these variables: the host's own could break or slow it. */
static const char *const passed_prefixes[] = {
	"DEBUGINFOD_", "HOME=",	      "XDG_CACHE_HOME=", "LANG=",     "LC_",
	"COLUMNS=",    "http_proxy=", "https_proxy=",	 "no_proxy=", "TMPDIR="
};
enum { PASSED_MAX = 32 };

static char output_setting[sizeof(LAUNCH_OUTPUT_VARIABLE) + PATH_MAX + 1];

static void select_environment(char *const envp[], char *selected[PASSED_MAX + 1])
{
	size_t count = 0;

	for (; *envp && count < PASSED_MAX; envp++)
		for (size_t i = 0; i < LENGTH(passed_prefixes); i++)
			if (!strncmp(*envp, passed_prefixes[i], strlen(passed_prefixes[i])))
				selected[count++] = *envp;
	selected[count] = NULL;
}

void launch_close_from(int first)
{
	struct rlimit limit = { 0 };

	if (sys(close_range, first, ~0u, 0) == 0)
		return;
	sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	for (rlim_t fd = (rlim_t)first; fd < limit.rlim_cur && fd < 65536; fd++)
		sys(close, fd);
}

static _Noreturn void leave(int code)
{
	for (;;)
		sys(exit_group, code);
}

static _Noreturn void become_collector(const char *program, int socket,
				       const struct client_request *request)
{
	const char *argv[6] = { program, "--" LAUNCH_OPTION }, **next = argv + 2;
	char *envp[1 + PASSED_MAX + 1] = { output_setting };

	if (request->options->debuginfod)
		*next++ = "--debuginfod";
	if (request->options->socket) {
		*next++ = "--" LAUNCH_STREAM_OPTION;
		*next = request->options->socket;
	}
	/* Out of reach of Ctrl-C, and of signals sent to the host's group. */
	sys(setsid);
	sys(dup3, socket, LAUNCH_SOCKET_FD, 0);
	sys(fcntl, LAUNCH_SOCKET_FD, F_SETFD, 0);
	launch_close_from(LAUNCH_SOCKET_FD + 1);
	for (int fd = 0; fd < LAUNCH_SOCKET_FD; fd++) {
		sys(close, fd);
		sys(openat, AT_FDCWD, "/dev/null", O_RDWR);
	}
	select_environment(request->envp, envp + 1);
	sys(execve, program, argv, envp);
	leave(127);
}

/* Without libc's fork handlers. With no exit signal, only a wait for clones sees the child. */
static int clone_process(int exit_signal)
{
	return (int)sys(clone, exit_signal);
}

static bool adopts_orphans(void)
{
	int is_subreaper = 0;

	sys(prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || sys(getpid) == 1;
}

static int start_unseen(const char *program, int socket, const struct client_request *request)
{
	/* An orphan would come back to such a host, so there the go-between stays as its parent. */
	bool stays = adopts_orphans();
	int between = clone_process(0);

	if (between == 0) {
		if (clone_process(SIGCHLD) == 0)
			become_collector(program, socket, request);
		if (stays) {
			sys(setsid);
			launch_close_from(0);
			sys_retry(wait4, -1, NULL, 0, NULL);
		}
		leave(0);
	}
	if (between > 0 && !stays)
		sys_retry(wait4, between, NULL, __WCLONE, NULL);
	return between;
}

/* profd is installed beside the library itself, not beside a link to it. */
static void find_collector(const char *library, struct line *program)
{
	char link_text[32];
	struct line link = LINE_OVER(link_text);
	int fd = sys_open(library, O_PATH);

	line_add(&link, "/proc/self/fd/");
	line_add_number(&link, (uint64_t)fd);

	long size = sys(readlinkat, AT_FDCWD, link_text, program->text, program->capacity - 1);

	sys(close, fd);
	if (size > 0)
		program->text[size] = 0;
	else
		line_add(program, library);
	program->length = (size_t)(basename(program->text) - program->text);
	line_add(program, "../bin/profd");
}

/* A name that is cut here is still too long to be that of a file. */
static void foresee_output(const struct client_request *request)
{
	struct line setting = LINE_OVER(output_setting);

	line_add(&setting, LAUNCH_OUTPUT_VARIABLE "=");
	if (client_has_output(request))
		output_foresee(request->options->output, request->argv[0],
			       client_command_pid(request), &setting);
}

int launch_collector(const struct client_request *request, int *pid, struct line *problem)
{
	static char path[PATH_MAX];
	struct line program = LINE_OVER(path);
	int pair[2] = { -1, -1 };

	find_collector(request->library, &program);
	foresee_output(request);

	long result = sys(faccessat, AT_FDCWD, path, X_OK) ?:
			      sys(socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);

	if (!result) {
		if (!request->command_pid)
			result = start_unseen(path, pair[1], request);
		else if (!(result = *pid = clone_process(SIGCHLD)))
			become_collector(path, pair[1], request);
		sys(close, pair[1]);
	}
	if (result < 0) {
		sys(close, pair[0]);
		line_add(problem, "cannot start the collector ", path, ": ",
			 strerror((int)-result));
		return -1;
	}
	socket_set_timeouts(pair[0]);
	return pair[0];
}
