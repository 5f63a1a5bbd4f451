#include "collector/daemon/recording.h"

#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/capture/format.h"
#include "collector/daemon/books.h"
#include "collector/daemon/heap/pools.h"
#include "collector/daemon/pauses.h"
#include "collector/daemon/recording_state.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/time/waits.h"
#include "collector/daemon/timeline/timeline_books.h"
#include "protocol/output.h"

#define FLUSH_INTERVAL_NS (500 * MS)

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
	recording_close_outputs(recording);
	shared_destroy(&recording->shared);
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
	bool has_heap = processes_have_heap(recording->processes) &&
			!tree_never_ran(recording->shared.header);
	struct tree_figures figures = {
		recording->processes->unsettled.length,
		has_heap ? (int64_t)recording->ledger.heap.tree.bytes : -1,
		(int64_t)recording->run.lost_events,
		pause_is_on(&recording->ledger.pause),
		recording->ledger.sample_bytes != 0,
	};

	if (archive_is_replacing(recording->archive))
		return;
	board_post(recording->board, recording->output_fd, recording->path, figures);
	if (recording->sender)
		stream_sender_offer(recording->sender, recording->output_fd, figures);
}

bool recording_flush(struct recording *recording, GError **error)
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

static struct capture_run describe_run(const struct recording_request *request)
{
	return (struct capture_run){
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
}

/* With the name after -o forgotten, the program or one of its files takes its place. */
static bool may_overwrite(int fd, const char *path, GError **error)
{
	char start[sizeof(FORMAT_MAGIC) - 1];
	struct stat status;
	bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	ssize_t size = is_regular ? pread(fd, start, sizeof(start), 0) : 0;

	return size <= 0 || g_str_has_suffix(path, ".prof") ||
	       !memcmp(start, FORMAT_MAGIC, (size_t)size) ||
	       error_set(
		       error,
		       "%s exists and is no capture; remove it, or choose another place with -o or PROF_OUTPUT",
		       path);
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
	if (!may_overwrite(request->output_fd, request->path, error) ||
	    !archive_check(request->limits, request->output_fd, request->path, error))
		return NULL;
	recording->sampling =
		sampling_open(request->sampling, request->pid, request->flags & OPEN_SUPERVISED,
			      request->is_shared, error);
	if (!recording->sampling || !shared_create(&recording->shared, &request->address, error))
		return NULL;
	control_queue_init(&recording->control, recording->shared.header, request->ppid);
	recording->timer_period_ns = sampling_timer_period_ns(recording->sampling);
	output_empty(recording->output_fd);
	recording->run = describe_run(request);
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
					 &recording->path, request->on_finished, post, recording,
					 request->sender });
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
	if (recording_flush(recording, error))
		return g_steal_pointer(&recording);
	shared_resign(&recording->shared);
	return NULL;
}

const struct tree_address *recording_address(const struct recording *recording)
{
	return &recording->address;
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

void recording_close_outputs(struct recording *recording)
{
	g_clear_pointer(&recording->board, board_close);
	close_descriptor(&recording->summary_fd);
	close_descriptor(&recording->output_fd);
}

void recording_write_out(struct recording *recording, uint64_t ticks)
{
	memory_watch_save(recording->memory);
	heap_next_slice(&recording->ledger.heap, ticks);
	while (!modules_collect_names(recording->ledger.modules, HEARTBEAT_US))
		shared_beat(&recording->shared);
}

void recording_grant_saves(struct recording *recording, uint32_t wished)
{
	atomic_store(&recording->shared.header->saves_done, wished);
	futex_wake(&recording->shared.header->saves_done);
}
