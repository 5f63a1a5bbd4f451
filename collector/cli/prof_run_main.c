/* prof-run: runs a command under the profiler. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/base/progress.h"
#include "collector/cli/run_arguments.h"
#include "collector/cli/run_supervisor.h"
#include "collector/cli/streams.h"
#include "protocol/client.h"
#include "protocol/environment.h"
#include "protocol/launch.h"
#include "protocol/program.h"

enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

struct run {
	struct options options;
	char **command;
	char program[PATH_MAX];
	char *library;
	char *preloaded; /* how the loader is told of the library */
	enum wire_obstacle obstacle;
	struct supervisor supervisor;
};

static bool is_script_with_crlf(const char *path)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
	const char *text = file ? g_mapped_file_get_contents(file) : NULL;
	const char *end = text ? memchr(text, '\n', g_mapped_file_get_length(file)) : NULL;

	return end && text[0] == '#' && end[-1] == '\r';
}

static int refuse_command(const char *name, int error)
{
	if (error != ENOENT)
		streams_note("cannot run %s: %s", name, g_strerror(error));
	else if (g_regex_match_simple("^\\w+=", name, G_REGEX_RAW, 0))
		streams_note("%s: command not found; put variables before prof-run, or after `env`",
			     name);
	else if (!g_file_test(name, G_FILE_TEST_EXISTS))
		streams_note("%s: command not found", name);
	else if (strchr(name, '/'))
		streams_note(
			"cannot run %s: %s", name,
			is_script_with_crlf(name) ?
				"its #! line ends in a carriage return; save it with Unix line ends" :
				"its interpreter is missing");
	else
		streams_note("%s: command not found; for the file here, type ./%s", name, name);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool find_library(struct run *run, struct line *problem)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);

	if (!self) {
		line_add(problem, "cannot find libprof.so, since /proc is not mounted");
		return false;
	}
	run->library = g_canonicalize_filename("../../lib/libprof.so", self);
	/* LD_PRELOAD has no quoting, so such a folder is reached as prof-run's current one. */
	run->preloaded = !environment_library_name(NULL, run->library) ?
				 g_strdup_printf("/proc/%d/cwd/libprof.so", getpid()) :
				 run->library;
	if (access(run->library, R_OK) != 0)
		line_add(problem, "cannot read ", run->library, ": ", g_strerror(errno));
	return !problem->length;
}

static void inject(const struct run *run, const struct tree_address *address, char ***envp)
{
	size_t preload_size = environment_preload_size(environ, run->preloaded);
	struct line preload = line_over(g_malloc(preload_size), preload_size);
	struct line tree = line_over(g_malloc(TREE_ENTRY_MAX), TREE_ENTRY_MAX);

	*envp = g_new(char *, environment_count(environ) + 3);
	environment_format_preload(&preload, environ, run->preloaded);
	environment_format_tree(&tree, address, 0);
	environment_inject(environ, preload.text, tree.text, *envp);
}

/* The collector needs the command's process id first, so the child waits to hear of the tree. */
static _Noreturn void become_command(const struct run *run, int socket)
{
	struct packet_welcome welcome;
	char **envp = environ;

	if (recv(socket, &welcome, sizeof(welcome), MSG_WAITALL) != sizeof(welcome))
		_exit(EXIT_OWN_FAILURE);
	if (!run->obstacle)
		inject(run, &welcome.address, &envp);
	else if (welcome.outer_pid == (uint32_t)getppid())
		client_admit_collector(&welcome);
	supervisor_restore(&run->supervisor);
	execvpe(run->program, run->command, envp);
	_exit(refuse_command(run->program, errno));
}

/* A pipe must close when the command closes it. */
static void release_descriptors(int except)
{
	for (int fd = 0; fd < except; fd++)
		if (fd != STDERR_FILENO)
			close(fd);
	launch_close_from(MAX(except, STDERR_FILENO) + 1);
}

/* Returns the command's process id, or -1. */
static pid_t start(struct run *run, struct client *client, struct line *problem)
{
	int pair[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;

	if (pid < 0) {
		line_add(problem, "cannot start a process: ", g_strerror(errno));
		return -1;
	}
	close(pair[pid != 0]);
	if (pid == 0)
		become_command(run, pair[1]);

	struct client_request request = { &run->options, run->command,	environ, run->library,
					  pid,		 run->obstacle, false };
	g_autofree char *folder = g_path_get_dirname(run->library);
	bool is_open = client_open(client, &request, problem) && client_finish(client, problem);

	if (is_open && run->preloaded != run->library && chdir(folder) != 0)
		line_add(problem, "cannot enter ", folder, ": ", g_strerror(errno));
	release_descriptors(pair[0]);
	supervisor_watch_group(&run->supervisor);
	if (!problem->length)
		send(pair[0], &client->welcome, sizeof(client->welcome), MSG_NOSIGNAL);
	shutdown(pair[0], SHUT_RDWR);
	close(pair[0]);
	if (!problem->length)
		return pid;
	supervisor_wait(&run->supervisor, pid, NULL);
	return -1;
}

static void await_capture(const struct run *run, const struct client *client, struct line *problem)
{
	struct progress *progress = progress_begin(run->options.until == UNTIL_ALL ?
							   "waiting for the command's children" :
							   "finishing the capture");

	tree_wait_saved(client->header);
	progress_end(progress);

	bool is_whole = tree_wait_finished(client->header, problem);

	if (!is_whole)
		streams_note("%s", problem->text);
	/* A collector that is stopped, or is still streaming, is left to finish when it can. */
	if (!client->collector_pid || (!is_whole && run->options.transport == TRANSPORT_STREAM))
		return;
	if (atomic_load(&client->header->progress) == TREE_FINISHED ||
	    atomic_load(&client->header->collector) & FUTEX_OWNER_DIED)
		waitpid(client->collector_pid, NULL, 0);
	/* One that was killed could not remove it. */
	unlink(client->welcome.address.path);
}

int main(int argc, char **argv)
{
	static struct run run;
	static char text[PATH_MAX + 256];
	struct line problem = LINE_OVER(text), program = LINE_OVER(run.program);
	struct client client = { 0 };
	pid_t pid = -1;

	if ((run.command = run_arguments_parse(argc, argv, &run.options, &problem)) &&
	    find_library(&run, &problem)) {
		int result = program_search(run.command[0], environ, &program);

		if (!result)
			run.obstacle =
				program_inspect(AT_FDCWD, run.program, run.command, environ, NULL);
		if (run.obstacle == OBSTACLE_NO_INTERPRETER)
			return refuse_command(run.program, ENOENT);
		if (result < 0)
			return refuse_command(run.command[0], -result);
		supervisor_begin(&run.supervisor);
		pid = start(&run, &client, &problem);
	}
	if (pid < 0) {
		streams_note("%s", text);
		return EXIT_OWN_FAILURE;
	}

	struct rusage usage;
	int status = supervisor_wait(&run.supervisor, pid, &usage);

	client.header->command_time = cpu_time_of(&usage);
	tree_report_end(client.header, status);
	/* A closed stderr must not change how this ends. */
	(void)signal(SIGPIPE, SIG_IGN);
	supervisor_restore(&run.supervisor);
	await_capture(&run, &client, &problem);
	supervisor_end_as(status);
}
