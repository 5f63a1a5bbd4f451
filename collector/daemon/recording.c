#include "collector/daemon/recording.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/board.h"
#include "collector/daemon/books.h"
#include "collector/daemon/control.h"
#include "collector/daemon/drain.h"
#include "collector/daemon/gaps.h"
#include "collector/daemon/leak_scan.h"
#include "collector/daemon/locks.h"
#include "collector/daemon/log.h"
#include "collector/daemon/memory_watch.h"
#include "collector/daemon/pauses.h"
#include "collector/daemon/pools.h"
#include "collector/daemon/timeline_books.h"
#include "collector/daemon/waits.h"
#include "protocol/output.h"

#define MS UINT64_C(1000000)
#define FLUSH_INTERVAL_NS (500 * MS)
/* The nap doubles while nothing happens. It is also how exact the time of an event is. */
#define NAP_MIN_US 500
#define NAP_MAX_US 50000
#define NAP_SHARE 64
/* Each other tree lengthens every nap, so that many together wake no more often than one alone. */
#define CROWDED_NAP_MAX_US 100000
#define HEARTBEAT_US 100000
/* With this much in a ring, the next drain is due already. */
#define BEHIND_BYTES (256u << 10)
/* For a fork child to report after its parent has ended, and for prof-run to say how that ended. */
#define FORK_GRACE_NS (20 * MS)
#define LONG_GRACE_NS (1000 * MS)

struct recording {
	struct ledger ledger;
	struct shared shared;
	struct processes *processes;
	struct sampling_run *sampling;
	struct waits *waits; /* NULL if they are not recorded */
	struct drain *drain;
	struct memory_watch *memory;
	struct archive *archive;
	struct process *command;
	struct control_queue control;
	struct board *board;

	struct capture_run run;
	char *path;
	uint32_t flags;
	int output_fd, summary_fd;
	struct tree_address address;
	summary_printer *print_summary;
	struct stream_sender *sender;
	void (*on_finished)(const char *path);

	uint64_t ticks; /* of the latest drain */
	uint64_t next_flush_ns;
	uint64_t idle_since_ns; /* when nothing known was left to wait for, or 0 */
	uint32_t timer_period_ns;
	uint32_t sample_seed;
	uint32_t saved_turns; /* those of pauses, when prof_stop() last had the capture saved */
	_Atomic bool is_interrupted;
	GError *failure;     /* why the capture is not whole */
	GError *undelivered; /* why profd does not have it yet */
};

static void close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void recording_clear(void *data)
{
	struct recording *recording = data;
	struct ledger *ledger = &recording->ledger;

	g_clear_pointer(&recording->sampling, sampling_free);
	if (recording->drain) {
		archive_free(recording->archive);
		memory_watch_free(recording->memory);
		drain_free(recording->drain);
		processes_free(recording->processes);
		g_clear_pointer(&recording->waits, waits_free);
		g_clear_pointer(&ledger->locks, locks_free);
		timeline_books_free(ledger->timeline);
		g_clear_pointer(&ledger->leak_requests, g_queue_free);
		modules_free(ledger->modules);
		samples_deinit(&ledger->samples);
		call_tree_deinit(&ledger->call_tree);
		tree_mappings_deinit(&ledger->mappings);
		pools_free(ledger->pools);
		heap_deinit(&ledger->heap);
		capture_writer_free(ledger->writer);
	}
	g_clear_pointer(&recording->board, board_close);
	shared_destroy(&recording->shared);
	close_descriptor(&recording->output_fd);
	close_descriptor(&recording->summary_fd);
	g_free((char *)recording->run.command.bytes);
	g_free((char *)recording->run.label);
	g_free(recording->path);
	g_clear_error(&recording->failure);
	g_clear_error(&recording->undelivered);
}

struct recording *recording_ref(struct recording *recording)
{
	return g_atomic_rc_box_acquire(recording);
}

void recording_unref(struct recording *recording)
{
	g_atomic_rc_box_release_full(recording, recording_clear);
}

static void post(struct recording *recording)
{
	struct board_figures figures = {
		recording->processes->unsettled.length,
		processes_have_heap(recording->processes) ?
			(int64_t)recording->ledger.heap.tree.bytes :
			-1,
		(int64_t)recording->run.lost_events,
	};

	if (archive_is_replacing(recording->archive))
		return;
	board_post(recording->board, recording->output_fd, recording->path, figures);
	if (recording->sender)
		stream_sender_offer(recording->sender, recording->output_fd, figures);
}

static bool flush(struct recording *recording, GError **error)
{
	recording->run.duration_ns = MAX(clock_to_ns(&recording->ledger.clock, recording->ticks),
					 recording->ledger.heap.last_end_ns);
	recording->run.lost_events = archive_own_losses(
		recording->archive,
		drain_lost_events(recording->drain) + recording->ledger.timeline->lost_events);
	pauses_save(&recording->ledger, recording->run.duration_ns);
	capture_update_run(recording->ledger.writer, 1, &recording->run);
	recording->next_flush_ns = monotonic_ns() + FLUSH_INTERVAL_NS;
	if (capture_writer_flush(recording->ledger.writer, error)) {
		post(recording);
		return true;
	}
	g_prefix_error(error, "cannot write the capture %s: ", recording->path);
	return false;
}

struct recording *recording_start(const struct recording_request *request, GError **error)
{
	g_autoptr(recording) recording = g_atomic_rc_box_new0(struct recording);
	struct ledger *ledger = &recording->ledger;

	recording->output_fd = request->output_fd;
	recording->summary_fd = request->summary_fd;
	recording->path = g_strdup(request->path);
	recording->flags = request->flags;
	recording->address = request->address;
	recording->print_summary = request->print_summary;
	recording->sender = request->sender;
	recording->on_finished = request->on_finished;
	recording->shared.fd = -1;
	if (!archive_check(request->limits, request->output_fd, request->path, error))
		return NULL;
	recording->sampling =
		sampling_open(request->sampling, request->pid, request->flags & OPEN_SUPERVISED,
			      request->is_shared, error);
	if (!recording->sampling || !shared_create(&recording->shared, &request->address, error))
		return NULL;
	control_queue_init(&recording->control, recording->shared.header, request->ppid);
	recording->timer_period_ns = sampling_timer_period_ns(recording->sampling);
	output_empty(recording->output_fd);
	recording->run = (struct capture_run){
		.command = { g_memdup2(request->command.bytes, request->command.size),
			     request->command.size },
		.label = g_strdup(request->label),
		.recorder = PROF_VERSION,
		.streamed_from = request->sender ? g_get_host_name() : NULL,
		.start_unix_ns = (uint64_t)g_get_real_time() * 1000,
		.pid = request->pid,
		.heap_off = (request->flags & OPEN_HEAP_OFF) != 0,
		.seeks_leaks = (request->flags & OPEN_LEAKS_ON) != 0,
		.sample_bytes = request->sample_bytes,
		.sample_charge = request->sample_bytes ? SAMPLE_BLOCK_CHARGE : 0,
	};
	ledger->sample_bytes = request->sample_bytes;
	recording->sample_seed = request->sample_seed;
	clock_start(&ledger->clock, &recording->shared.layout);
	ledger->writer = capture_writer_new(recording->output_fd);
	capture_add_run(ledger->writer, &recording->run);
	heap_init(&ledger->heap, ledger->writer, &ledger->clock);
	if (request->flags & OPEN_LEAKS_ON)
		ledger->leak_requests = g_queue_new();
	tree_mappings_init(&ledger->mappings);
	call_tree_init(&ledger->call_tree, ledger->writer);
	samples_init(&ledger->samples, &ledger->call_tree);
	ledger->modules = modules_new(ledger->writer, sampling_uses_perf(recording->sampling) ||
							      !(request->flags & OPEN_WAITS_OFF));
	sampling_begin(recording->sampling, ledger);
	if (!(request->flags & OPEN_WAITS_OFF))
		recording->waits = waits_new(ledger);
	recording->processes = processes_new(ledger, recording->shared.header,
					     !(request->flags & OPEN_HEAP_OFF), recording->waits);
	if (!(request->flags & OPEN_WAITS_OFF))
		ledger->locks = locks_new(ledger, recording->processes);
	ledger->timeline = timeline_books_new(ledger, recording->processes);
	recording->drain =
		drain_new(&recording->shared, ledger, recording->processes, recording->sampling);
	recording->memory = memory_watch_new(recording->processes, recording->drain);
	recording->archive = archive_new(
		request->limits,
		&(struct books){ ledger, recording->processes, recording->drain, recording->memory,
				 recording->sampling, &recording->shared, &recording->run },
		(struct archive_output){ recording->output_fd, recording->summary_fd,
					 &recording->path, request->on_finished, post, recording });
	recording->command =
		processes_add_command(recording->processes, request->pid, request->ppid,
				      request->command, request->obstacle);
	process_set_label(recording->processes, recording->command, request->label);
	pauses_begin(recording->processes, request->flags);
	recording->board = board_open(&(struct board_entry){ .id = request->address.id,
							     .label = request->label,
							     .command = request->command,
							     .pid = request->pid,
							     .uid = geteuid() });
	if (flush(recording, error))
		return g_steal_pointer(&recording);
	shared_resign(&recording->shared);
	return NULL;
}

const struct tree_address *recording_address(const struct recording *recording)
{
	return &recording->address;
}

const char *recording_path(const struct recording *recording)
{
	return recording->path;
}

struct archive *recording_archive(struct recording *recording)
{
	return recording->archive;
}

struct control_queue *recording_control(struct recording *recording)
{
	return &recording->control;
}

void recording_offer_module(struct recording *recording, uint32_t pid,
			    const struct wire_module *wire, const char *path, int fd)
{
	modules_offer(recording->ledger.modules, pid, wire, path, fd);
}

void recording_welcome(struct recording *recording, int socket, uint32_t pid)
{
	struct packet_welcome welcome = {
		.layout = recording->shared.layout,
		.address = recording->address,
		.flags = recording->flags,
		.outer_pid = pid,
		.is_command = pid == recording->run.pid,
		.timer_period_ns = recording->timer_period_ns,
		.collector_pid = (uint32_t)getpid(),
		.sample_bytes = recording->ledger.sample_bytes,
		.sample_seed = recording->sample_seed,
	};

	packet_send(socket, PACKET_WELCOME, &welcome, sizeof(welcome),
		    &(struct packet_fds){ { recording->shared.fd }, 1 });
}

void recording_interrupt(struct recording *recording)
{
	atomic_store(&recording->is_interrupted, true);
	tree_ring_doorbell(recording->shared.header);
}

static void grant_saves(struct tree_header *header, uint32_t wished)
{
	atomic_store(&header->saves_done, wished);
	futex_wake(&header->saves_done);
}

/* For prof_stop(). The capture counts as closed for as long as this pause lasts. */
static void save_so_far(struct recording *recording, uint32_t wished)
{
	struct ledger *ledger = &recording->ledger;

	archive_settle(recording->archive, &recording->failure);
	pauses_write_books(recording->processes);
	memory_watch_save(recording->memory);
	heap_next_slice(&ledger->heap, MAX(recording->ticks, ledger->heap.start_ticks));
	while (!modules_collect_names(ledger->modules, HEARTBEAT_US))
		shared_beat(&recording->shared);
	recording->saved_turns = ledger->pause.turns;
	recording->run.closed = pause_is_on(&ledger->pause);
	flush(recording, recording->failure ? NULL : &recording->failure);
	grant_saves(recording->shared.header, wished);
}

/* Returns the most bytes that one ring held. */
static uint32_t run_round(struct recording *recording)
{
	uint32_t saves_wished = atomic_load(&recording->shared.header->saves_wished);

	shared_beat(&recording->shared);
	control_queue_take(&recording->control);
	processes_watch(recording->processes);

	struct drain_result result = drain_rings(recording->drain);

	if (!result.is_out_of_memory && memory_watch_poll(recording->memory)) {
		result = drain_rings(recording->drain);
		memory_watch_resume(recording->memory);
	}
	if (recording->ledger.leak_requests)
		leak_scans_serve(&recording->ledger, recording->drain, &recording->shared, &result);
	recording->ticks = result.ticks;
	if (result.is_out_of_memory && !recording->failure)
		error_set(&recording->failure, "the collector ran out of address space");
	if (recording->failure)
		return 0;
	pauses_poll(recording->processes, clock_to_ns(&recording->ledger.clock, result.ticks));
	if (recording->ledger.locks)
		locks_poll(recording->ledger.locks, result.ticks);
	processes_settle(recording->processes, result.ticks);
	if (recording->waits)
		waits_poll(recording->waits, recording->processes);
	modules_collect_names(recording->ledger.modules, 0);
	control_queue_run(&recording->control,
			  &(struct control_subject){ recording, &recording->ledger,
						     recording->processes, result.ticks });
	recording->run.closed &= recording->saved_turns == recording->ledger.pause.turns;
	if (saves_wished != atomic_load(&recording->shared.header->saves_done))
		save_so_far(recording, saves_wished);
	else if (monotonic_ns() >= recording->next_flush_ns)
		flush(recording, &recording->failure);
	if (!recording->failure)
		archive_poll(recording->archive, result.ticks, &recording->failure);
	return result.fullest;
}

static bool is_over(struct recording *recording)
{
	struct tree_header *header = recording->shared.header;
	bool has_status = atomic_load(&header->command_status) & TREE_STATUS_KNOWN;
	bool waits_for_all = recording->flags & OPEN_UNTIL_ALL;
	uint64_t now_ns = monotonic_ns(), grace_ns = 0;

	if (waits_for_all ? !processes_all_settled(recording->processes) :
			    !has_status && !recording->command->is_settled) {
		recording->idle_since_ns = 0;
		return false;
	}
	if (atomic_load(&header->forks_begun) > atomic_load(&header->forks_reported))
		grace_ns = waits_for_all ? LONG_GRACE_NS : FORK_GRACE_NS;
	if (!has_status && recording->flags & OPEN_SUPERVISED)
		grace_ns = LONG_GRACE_NS;
	if (!recording->idle_since_ns)
		recording->idle_since_ns = now_ns;
	return now_ns - recording->idle_since_ns >= grace_ns;
}

static _Atomic unsigned running_count;

static long choose_sleep_us(const struct recording *recording, uint64_t nap_us)
{
	uint64_t least_us = MIN((running_count - 1) * NAP_MIN_US, CROWDED_NAP_MAX_US);

	if (recording->waits)
		nap_us = MIN(nap_us, waits_due_in_us(recording->waits));
	return (long)MAX(nap_us, least_us);
}

/* Returns why recording stopped before its time, if a gap can say so. */
static enum wire_obstacle follow_tree(struct recording *recording)
{
	struct tree_header *header = recording->shared.header;

	for (uint64_t nap_us = NAP_MIN_US; !recording->failure;) {
		uint32_t doorbell = atomic_load(&header->doorbell);
		enum wire_obstacle obstacle =
			atomic_load(&header->state) != TREE_RECORDING ? OBSTACLE_COLLECTOR_STALLED :
			atomic_load(&recording->is_interrupted)	      ? OBSTACLE_COLLECTOR_STOPPED :
									OBSTACLE_NONE;
		bool was_over = is_over(recording);
		uint32_t fullest = run_round(recording);

		/* The last round may have brought news of another process. */
		if (obstacle || (was_over && is_over(recording))) {
			run_round(recording);
			return was_over && obstacle == OBSTACLE_COLLECTOR_STOPPED ? OBSTACLE_NONE :
										    obstacle;
		}

		uint64_t longest_us = CLAMP(
			clock_to_ns(&recording->ledger.clock, recording->ticks) / 1000 / NAP_SHARE,
			NAP_MIN_US, NAP_MAX_US);

		nap_us = fullest || recording->idle_since_ns ? NAP_MIN_US :
							       MIN(nap_us * 2, longest_us);
		if (fullest < BEHIND_BYTES && !is_over(recording))
			futex_wait(&header->doorbell, doorbell, choose_sleep_us(recording, nap_us));
	}
	return OBSTACLE_NONE;
}

static void close_capture(struct recording *recording, enum wire_obstacle obstacle)
{
	struct ledger *ledger = &recording->ledger;
	struct capture_run *run = &recording->run;
	uint32_t status = atomic_load(&recording->shared.header->command_status);

	archive_settle(recording->archive, recording->failure ? NULL : &recording->failure);
	if (status & TREE_STATUS_KNOWN) {
		processes_set_ending(recording->processes, recording->command,
				     (int)(status & ~TREE_STATUS_KNOWN), recording->ticks);
		cpu_books_reaped(&recording->command->cpu, NULL,
				 recording->shared.header->command_time);
	}
	sampling_end(recording->sampling, recording->ticks);
	run->interrupted = obstacle || recording->failure;
	if (obstacle)
		gap_add(ledger->writer, 0, obstacle);
	else if (drain_lost_events(recording->drain))
		gap_add(ledger->writer, 0, OBSTACLE_LOST_EVENTS);
	processes_finish(recording->processes, run->interrupted ? OBSTACLE_NONE : OBSTACLE_OUTLIVED,
			 recording->ticks);
	memory_watch_save(recording->memory);
	heap_next_slice(&ledger->heap, recording->ticks);
	while (!modules_collect_names(ledger->modules, HEARTBEAT_US))
		shared_beat(&recording->shared);
	run->ending = recording->command->entry.ending;
	run->ending_code = recording->command->entry.ending_code;
	run->closed = true;
	flush(recording, recording->failure ? NULL : &recording->failure);
	archive_close(recording->archive, recording->failure ? NULL : &recording->failure);
	flock(recording->output_fd, LOCK_UN);
	if (obstacle && !recording->failure)
		error_set(&recording->failure, "the collector %s while writing %s",
			  obstacle == OBSTACLE_COLLECTOR_STALLED ? "stalled" : "was told to stop",
			  recording->path);
}

/* A container ends with its prof-run, so that waits for the stream. A host's exit must not. */
static bool beat_patiently(void *data)
{
	struct recording *recording = data;

	shared_beat(&recording->shared);
	return recording->flags & OPEN_SUPERVISED && !atomic_load(&recording->is_interrupted);
}

static void hand_over(struct recording *recording)
{
	if (recording->failure)
		log_warning("%s", recording->failure->message);
	if (recording->on_finished)
		recording->on_finished(recording->path);
	else if (recording->sender)
		stream_sender_finish(recording->sender, recording->path, false);
	else
		log_info("saved %s, as its program has named it", recording->path);
	if (!recording->sender)
		return;

	g_autofree char *far_path = stream_sender_await(recording->sender, beat_patiently,
							recording, &recording->undelivered);

	/* The file here was only for sending, and is gone. */
	if (far_path && recording->on_finished) {
		g_free(recording->path);
		recording->path = g_steal_pointer(&far_path);
	}
}

struct summary_job {
	struct recording *recording;
	GAsyncQueue *done;
};

static void *print_summary(void *data)
{
	struct summary_job *job = data;
	struct recording *recording = job->recording;
	struct stat status;

	/* A pipe or a device cannot be read back. */
	if (fstat(recording->output_fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    lseek(recording->output_fd, 0, SEEK_SET) == 0) {
		g_autoptr(capture) capture =
			capture_open_fd(recording->output_fd, recording->path, &recording->failure);

		if (capture)
			recording->print_summary(capture, recording->path, recording->summary_fd,
						 !(recording->flags & OPEN_NO_COLOR));
	}
	g_async_queue_push(job->done, job);
	return NULL;
}

/* A pipe that nobody reads must not keep the collector from stopping. */
static bool wait_for_room(struct recording *recording)
{
	struct pollfd summary = { .fd = recording->summary_fd, .events = POLLOUT };

	while (poll(&summary, 1, HEARTBEAT_US / 1000) <= 0) {
		if (atomic_load(&recording->is_interrupted))
			return false;
		shared_beat(&recording->shared);
	}
	return true;
}

/* On another thread, since this one must show the waiting host that it is alive. */
static void summarize(struct recording *recording)
{
	g_autoptr(GAsyncQueue) done = g_async_queue_new();
	struct summary_job job = { recording, done };
	GThread *thread = g_thread_new("prof-summary", print_summary, &job);

	while (!g_async_queue_timeout_pop(done, HEARTBEAT_US))
		shared_beat(&recording->shared);
	g_thread_join(thread);
}

static void announce(struct recording *recording, enum tree_progress progress)
{
	struct tree_header *header = recording->shared.header;

	if (recording->failure)
		g_snprintf(header->failure, sizeof(header->failure),
			   "%s; the capture is incomplete, and the program was not affected",
			   recording->failure->message);
	else if (recording->undelivered)
		g_strlcpy(header->failure, recording->undelivered->message,
			  sizeof(header->failure));
	atomic_store(&header->progress, progress);
	futex_wake(&header->progress);
}

void recording_run(struct recording *recording)
{
	struct tree_header *header = recording->shared.header;

	running_count++;

	enum wire_obstacle obstacle = follow_tree(recording);

	running_count--;
	control_queue_close(&recording->control);
	atomic_store(&header->state, TREE_CLOSED);
	tree_pulse(header);
	if (recording->ledger.leak_requests)
		drain_end_leak_scan(recording->drain, NULL);
	close_capture(recording, obstacle);
	grant_saves(header, atomic_load(&header->saves_wished));
	hand_over(recording);
	if (recording->summary_fd >= 0 && !recording->failure) {
		announce(recording, TREE_SAVED);
		if (wait_for_room(recording))
			summarize(recording);
	}
	g_clear_pointer(&recording->board, board_close);
	/* Whoever reads the other end may be waiting for it to close. */
	close_descriptor(&recording->summary_fd);
	close_descriptor(&recording->output_fd);
	announce(recording, TREE_FINISHED);
	shared_resign(&recording->shared);
	control_queue_await_answers(&recording->control);
}
