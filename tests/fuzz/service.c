#include "tests/fuzz/service.h"

#include <unistd.h>

#include "collector/report/summary.h"
#include "protocol/control.h"
#include "tests/fuzz/commands.h"

/* The kernel's highest is 2^22. */
#define NO_SUCH_PID (1u << 30)
#define TREE_NAME "the-fuzzers-own-tree"

/* It waits for its input, and so ends with this process. */
static uint32_t idle_process(void)
{
	static GPid pid;
	int input;

	if (!pid)
		g_assert_true(g_spawn_async_with_pipes(
			NULL, (char *[]){ "cat", NULL }, NULL,
			G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
				G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
			NULL, NULL, &pid, &input, NULL, NULL, NULL));
	return (uint32_t)pid;
}

uint32_t service_confine_pid(uint32_t pid)
{
	return pid == HOST_PID ? idle_process() : pid ? pid | NO_SUCH_PID : 0;
}

static void ignore_capture(G_GNUC_UNUSED const char *path, G_GNUC_UNUSED int fd)
{
}

static void ignore_end(void)
{
}

void service_begin(struct service *service)
{
	fuzz_empty_folder();
	*service = (struct service){ .sessions = { .folder = fuzz_folder(),
						   .print_summary = summary_print_after_run,
						   .on_finished = ignore_capture,
						   .on_ended = ignore_end } };
	sessions_init(&service->sessions);
}

struct call service_dial(void)
{
	int ends[2];

	g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	return (struct call){ ends[0],
			      { ends[1], { (pid_t)idle_process(), geteuid(), getegid() } } };
}

enum packet_type service_answer(struct service *service, struct call *call, bool is_side_door)
{
	static char body[1 << 20];
	enum packet_type last = PACKET_REFUSED;
	struct packet_header header;
	struct packet_fds fds;

	shutdown(call->socket, SHUT_WR);
	lobby_enter(&call->visit);
	sessions_serve(&service->sessions, &call->visit, is_side_door);
	for (; packet_receive(call->socket, &header, body, sizeof(body), &fds) == 0;
	     last = header.type)
		packet_fds_close(&fds);
	packet_fds_close(&fds);
	close(call->socket);
	return last;
}

struct job {
	struct sessions *sessions;
	struct visit visit;
};

static void *serve(void *data)
{
	g_autofree struct job *job = data;

	lobby_enter(&job->visit);
	sessions_serve(job->sessions, &job->visit, false);
	return NULL;
}

void service_open_tree(struct service *service, struct packet_open *open)
{
	struct call call = service_dial();
	struct job job = { &service->sessions, call.visit };
	struct packet_fds fds = { { memfd_create("unused", MFD_CLOEXEC) }, 1 };
	struct packet_header header;

	packet_send(call.socket, PACKET_OPEN, open,
		    offsetof(struct packet_open, command) +
			    g_strlcpy(open->command, TREE_NAME, sizeof(TREE_NAME)) + 1,
		    &fds);
	packet_fds_close(&fds);
	packet_send(call.socket, PACKET_READY, NULL, 0, NULL);
	service->thread = g_thread_new("tree", serve, g_memdup2(&job, sizeof(job)));
	g_assert_cmpint(packet_receive(call.socket, &header, &service->welcome,
				       sizeof(service->welcome), &fds),
			==, 0);
	g_assert_cmpuint(header.type, ==, PACKET_WELCOME);
	close(call.socket);
	service->memory = fds.fds[0];
	service->header = mmap(NULL, sizeof(*service->header), PROT_READ | PROT_WRITE, MAP_SHARED,
			       service->memory, 0);
	g_assert_true(service->header != MAP_FAILED);
}

void service_await_drain(struct service *service)
{
	struct call call = service_dial();
	struct packet_control request = { .name = "identify" };

	g_strlcpy(request.tree, service->welcome.address.id, sizeof(request.tree));
	packet_send(call.socket, PACKET_CONTROL, &request, offsetof(struct packet_control, text),
		    NULL);
	service_answer(service, &call, false);
}

static bool read_captures(void)
{
	g_autoptr(GDir) folder = g_dir_open(fuzz_folder(), 0, NULL);
	bool are_complete = true;

	for (const char *name; (name = g_dir_read_name(folder));) {
		if (!g_str_has_prefix(name, TREE_NAME "."))
			continue;

		g_autofree char *path = g_build_filename(fuzz_folder(), name, NULL);
		g_autofree char *line = g_strconcat("report --json ", path, NULL);
		g_autoptr(GError) error = NULL;
		g_autoptr(capture) capture = capture_open(path, &error);

		g_assert_no_error(error);
		commands_run(line);
		are_complete &= capture->complete;
	}
	return are_complete;
}

bool service_end(struct service *service, bool interrupts)
{
	if (service->thread) {
		if (interrupts)
			sessions_stop(&service->sessions);
		else
			tree_report_end(service->header, 0);
		g_thread_join(service->thread);
		munmap(service->header, sizeof(*service->header));
		close(service->memory);
	}
	g_hash_table_unref(service->sessions.recordings);
	g_mutex_clear(&service->sessions.lock);
	return !service->thread || read_captures();
}
