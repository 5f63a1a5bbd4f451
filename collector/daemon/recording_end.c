/* The end of a recording: close the capture, hand it over, and tell those who wait. */
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/gaps.h"
#include "collector/daemon/recording_state.h"
#include "collector/daemon/serving/log.h"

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
	recording_write_out(recording, recording->ticks);
	run->ending = recording->command->entry.ending;
	run->ending_code = recording->command->entry.ending_code;
	run->closed = true;
	recording_flush(recording, recording->failure ? NULL : &recording->failure);
	archive_close(recording->archive, recording->failure ? NULL : &recording->failure);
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
		recording->on_finished(recording->path, recording->output_fd);
	else if (recording->sender)
		stream_sender_finish(recording->sender, recording->path, false);
	else
		log_info("saved %s, as its program has named it", recording->path);
	flock(recording->output_fd, LOCK_UN);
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
	enum wire_obstacle obstacle = recording_follow(recording);

	control_queue_close(&recording->control);
	drain_close(recording->drain);
	if (recording->ledger.leak_requests)
		drain_end_leak_scan(recording->drain, NULL);
	close_capture(recording, obstacle);
	recording_grant_saves(recording, atomic_load(&header->saves_wished));
	hand_over(recording);
	if (recording->summary_fd >= 0 && !recording->failure) {
		announce(recording, TREE_SAVED);
		if (wait_for_room(recording))
			summarize(recording);
	}
	/* Whoever reads the other end of one may be waiting for it to close. */
	recording_close_outputs(recording);
	announce(recording, TREE_FINISHED);
	shared_resign(&recording->shared);
	control_queue_await_answers(&recording->control);
}
