#include "collector/daemon/leaks/freezer.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "collector/sampling/task.h"
#include "machine_tracing.h"

#define STOP_LIMIT_NS UINT64_C(10000000000)
#define NAP_MIN_US 20
#define NAP_MAX_US 5000
#define HEARTBEAT_US 100000

enum tracee_state { TRACEE_STOPPING, TRACEE_STOPPED, TRACEE_GONE };

struct tracee {
	uint32_t tid;
	enum tracee_state state;
	int signal;	       /* that it was about to receive */
	struct task_call call; /* in which it slept, if a stop would hide that */
};

/* The tracer is a thread of its own, since only its end detaches a tracee that never stops. */
struct freezer {
	uint32_t pid;
	GThread *tracer;
	GAsyncQueue *stopped, *released;
	GHashTable *known;
	GArray *tracees, *threads;
	const char *problem;
};

/* Returns whether it found any that are new. */
static bool seize_threads(struct freezer *freezer)
{
	g_autoptr(GArray) tids = task_list(freezer->pid);
	bool has_new = false;

	for (guint i = 0; i < tids->len && !freezer->problem; i++) {
		struct tracee tracee = { .tid = g_array_index(tids, uint32_t, i) };

		if (!g_hash_table_add(freezer->known, GUINT_TO_POINTER(tracee.tid)))
			continue;
		has_new = true;
		if (sys(ptrace, PTRACE_SEIZE, tracee.tid) == 0) {
			if (MACHINE_FORGETS_CALL)
				task_read_call(freezer->pid, tracee.tid, &tracee.call);
			sys(ptrace, PTRACE_INTERRUPT, tracee.tid);
			g_array_append_val(freezer->tracees, tracee);
		} else if (!task_is_dying(freezer->pid, tracee.tid)) {
			freezer->problem =
				"its threads could not be stopped: a debugger has them, or ptrace is forbidden";
		}
	}
	return has_new;
}

/* A few calls, such as epoll_wait(), would fail merely because the thread has been stopped. */
static void resume_call(const struct tracee *tracee, struct user_regs_struct registers)
{
	if (machine_restart_call(&registers, tracee->call.pc, tracee->call.arguments))
		sys(ptrace, PTRACE_SETREGSET, tracee->tid, NT_PRSTATUS,
		    &((struct iovec){ &registers, sizeof(registers) }));
}

static void read_registers(struct freezer *freezer, const struct tracee *tracee)
{
	uint32_t tid = tracee->tid;
	struct user_regs_struct registers = { 0 };
	uint64_t vectors[MACHINE_VECTORS_SIZE / sizeof(uint64_t)];
	struct iovec room = { &registers, sizeof(registers) };

	if (sys(ptrace, PTRACE_GETREGSET, tid, NT_PRSTATUS, &room) != 0)
		return;

	struct frozen_thread thread = { tid, machine_traced_sp(&registers),
					machine_traced_pc(&registers),
					machine_traced_thread_pointer(tid, &registers),
					g_array_new(FALSE, FALSE, sizeof(uint64_t)) };

	g_array_append_vals(thread.words, &registers, sizeof(registers) / sizeof(uint64_t));
	room = (struct iovec){ vectors, sizeof(vectors) };
	if (machine_vectors_may_be_live(&registers) &&
	    sys(ptrace, PTRACE_GETREGSET, tid, MACHINE_VECTORS_NOTE, &room) == 0)
		g_array_append_vals(thread.words, vectors,
				    (guint)(room.iov_len / sizeof(uint64_t)));
	g_array_append_val(freezer->threads, thread);
	resume_call(tracee, registers);
}

/* It never blocks: a first thread that has ended is not reported while others live. */
static void poll_tracee(struct freezer *freezer, struct tracee *tracee, bool may_be_zombie)
{
	int status = 0;
	pid_t result = waitpid((pid_t)tracee->tid, &status, __WALL | WNOHANG);

	if (result > 0 && WIFSTOPPED(status)) {
		tracee->state = TRACEE_STOPPED;
		tracee->signal = status >> 16 ? 0 : WSTOPSIG(status);
		read_registers(freezer, tracee);
	} else if (result || (may_be_zombie && tracee->tid == freezer->pid &&
			      task_read_letter(freezer->pid, tracee->tid) == 'Z')) {
		tracee->state = TRACEE_GONE;
	}
}

static void await_stops(struct freezer *freezer, uint64_t deadline_ns)
{
	for (unsigned nap_us = NAP_MIN_US;; nap_us = MIN(nap_us * 2, NAP_MAX_US)) {
		bool is_waiting = false;

		for (guint i = 0; i < freezer->tracees->len; i++) {
			struct tracee *tracee = &g_array_index(freezer->tracees, struct tracee, i);

			if (tracee->state == TRACEE_STOPPING)
				poll_tracee(freezer, tracee, nap_us == NAP_MAX_US);
			is_waiting |= tracee->state == TRACEE_STOPPING;
		}
		if (!is_waiting)
			return;
		if (monotonic_ns() > deadline_ns) {
			freezer->problem = "one of its threads did not stop within 10 seconds";
			return;
		}
		g_usleep(nap_us);
	}
}

static void *trace(void *data)
{
	struct freezer *freezer = data;
	uint64_t deadline_ns = monotonic_ns() + STOP_LIMIT_NS;

	/* Until it has stopped, each may start another. */
	while (seize_threads(freezer))
		await_stops(freezer, deadline_ns);
	g_async_queue_push(freezer->stopped, freezer);
	g_async_queue_pop(freezer->released);
	for (guint i = 0; i < freezer->tracees->len; i++) {
		struct tracee tracee = g_array_index(freezer->tracees, struct tracee, i);

		if (tracee.state == TRACEE_STOPPED)
			sys(ptrace, PTRACE_DETACH, tracee.tid, 0, tracee.signal);
	}
	return NULL;
}

static void frozen_thread_clear(void *thread)
{
	g_array_unref(((struct frozen_thread *)thread)->words);
}

struct freezer *freezer_stop(uint32_t pid, const struct shared *shared)
{
	struct freezer *freezer = g_new(struct freezer, 1);

	*freezer = (struct freezer){
		.pid = pid,
		.stopped = g_async_queue_new(),
		.released = g_async_queue_new(),
		.known = g_hash_table_new(NULL, NULL),
		.tracees = g_array_new(FALSE, FALSE, sizeof(struct tracee)),
		.threads = g_array_new(FALSE, FALSE, sizeof(struct frozen_thread)),
	};
	g_array_set_clear_func(freezer->threads, frozen_thread_clear);
	freezer->tracer = g_thread_try_new("prof-tracer", trace, freezer, NULL);
	if (!freezer->tracer)
		freezer->problem = "the collector could not start a thread";
	while (freezer->tracer && !g_async_queue_timeout_pop(freezer->stopped, HEARTBEAT_US))
		shared_beat(shared);
	return freezer;
}

const char *freezer_problem(const struct freezer *freezer)
{
	return freezer->problem;
}

const GArray *freezer_threads(const struct freezer *freezer)
{
	return freezer->threads;
}

void freezer_release(struct freezer *freezer)
{
	g_async_queue_push(freezer->released, freezer);
	if (freezer->tracer)
		g_thread_join(freezer->tracer);
	g_async_queue_unref(freezer->stopped);
	g_async_queue_unref(freezer->released);
	g_hash_table_unref(freezer->known);
	g_array_unref(freezer->tracees);
	g_array_unref(freezer->threads);
	g_free(freezer);
}
