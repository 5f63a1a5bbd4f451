#include "collector/daemon/history/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/io.h"
#include "collector/base/text.h"
#include "collector/base/units.h"
#include "collector/daemon/history/allowance.h"
#include "collector/daemon/history/rewrite.h"
#include "collector/daemon/history/snapshots.h"
#include "collector/daemon/history/sweep.h"
#include "collector/daemon/serving/control.h"
#include "collector/daemon/serving/log.h"
#include "collector/daemon/serving/stream_sender.h"

#define HEARTBEAT_US 100000
/* How long one round waits for names, and how long a snapshot or a period does. */
#define NAMES_WAIT_US 1000
#define NAMES_PATIENCE_NS UINT64_C(30000000000)
/* Some 40 MB. With more records than this waiting for a rewrite, the hosts wait too. */
#define WAITING_MAX 250000
#define SUFFIX ".prof"

struct archive {
	uint64_t period_ns;
	struct books books;
	struct archive_output output;
	bool is_regular;
	struct sweeper sweeper;
	struct allowance allowance;

	struct rewrite *rewrite; /* or NULL */
	char *next_path;	 /* if that starts a period */
	int ended_fd;		 /* then it keeps the last one locked, until that is handed over */
	struct snapshots snapshots;
	uint64_t due_since_ns; /* of a snapshot or a period's end that waits for names, or 0 */

	char *stem; /* of the periods' paths */
	uint64_t origin_ns, earlier_losses;
};

static bool is_regular(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

bool archive_check(struct archive_limits limits, int fd, const char *path, GError **error)
{
	return !limits.keep_bytes || is_regular(fd) ||
	       error_set(error, "--keep has to rewrite the capture, and %s is no regular file",
			 path);
}

struct archive *archive_new(struct archive_limits limits, const struct books *books,
			    struct archive_output output)
{
	struct archive *archive = g_new(struct archive, 1);

	*archive = (struct archive){
		.period_ns = output.on_finished && limits.period_ns ?
				     MAX(limits.period_ns, ARCHIVE_PERIOD_MIN_NS) :
				     0,
		.books = *books,
		.output = output,
		.ended_fd = -1,
		.is_regular = is_regular(output.fd),
		.sweeper.is_eager = limits.keep_bytes || limits.period_ns,
	};
	allowance_init(&archive->allowance, limits.keep_bytes);
	books->run->keep_bytes = limits.keep_bytes;
	return archive;
}

void archive_free(struct archive *archive)
{
	allowance_deinit(&archive->allowance);
	g_free(archive->stem);
	g_free(archive);
}

bool archive_is_replacing(const struct archive *archive)
{
	return archive->rewrite;
}

uint64_t archive_own_losses(const struct archive *archive, uint64_t count)
{
	return count - MIN(archive->earlier_losses, count);
}

static struct capture_writer *writer_of(const struct archive *archive)
{
	return archive->books.ledger->writer;
}

static bool explain(const struct archive *archive, GError **error)
{
	g_prefix_error(error, "cannot write the capture %s: ", *archive->output.path);
	return false;
}

bool archive_order_snapshot(struct archive *archive, struct control_call *call, GError **error)
{
	if (!archive->is_regular)
		return error_set(error, "its capture goes to a pipe or a socket, which cannot be "
					"read back; record it to a file");
	if (!is_regular(call->fd))
		return error_set(error, "a snapshot needs a regular file to go to");
	snapshots_order(&archive->snapshots, call);
	return true;
}

static char *period_path(const struct archive *archive, uint32_t period)
{
	return g_strdup_printf("%s.%04u" SUFFIX, archive->stem, period);
}

/* The first period gets its number once there is a second. */
static void number_first_period(struct archive *archive)
{
	char **path = archive->output.path;
	g_autofree char *numbered = NULL;

	archive->stem = g_strndup(*path, strlen(*path) - strlen(SUFFIX));
	/* An earlier run with the same name and pid may have left its periods. */
	for (unsigned attempt = 2;
	     g_file_test(numbered = period_path(archive, 1), G_FILE_TEST_EXISTS); attempt++) {
		g_free(numbered);
		g_free(archive->stem);
		archive->stem = g_strdup_printf("%.*s-%u", (int)(strlen(*path) - strlen(SUFFIX)),
						*path, attempt);
	}
	archive->books.run->period = 1;
	if (rename(*path, numbered) == 0) {
		g_free(*path);
		*path = g_steal_pointer(&numbered);
	}
}

static int create_next_period(struct archive *archive)
{
	int fd = -1;

	for (uint32_t number = archive->books.run->period + 1; fd < 0; number++) {
		g_free(archive->next_path);
		archive->next_path = period_path(archive, number);
		fd = open(archive->next_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd < 0 && errno != EEXIST)
			return -1;
	}
	flock(fd, LOCK_EX | LOCK_NB);
	return fd;
}

static bool end_period(struct archive *archive, uint64_t ticks, GError **error)
{
	if (!archive->stem)
		number_first_period(archive);

	int next_fd = create_next_period(archive);

	if (next_fd < 0) {
		error_set(error, "cannot write the capture %s: %s", archive->next_path,
			  g_strerror(errno));
		g_clear_pointer(&archive->next_path, g_free);
		return false;
	}

	uint64_t end_ns = books_catch_up(&archive->books, ticks);
	/* In whole microseconds, as samples are stored. */
	uint64_t length_ns = (end_ns - archive->origin_ns) / 1000 * 1000;

	if (!books_write_ending(&archive->books, -1, error)) {
		close(next_fd);
		unlink(archive->next_path);
		g_clear_pointer(&archive->next_path, g_free);
		return explain(archive, error);
	}
	archive->ended_fd = fcntl(archive->output.fd, F_DUPFD_CLOEXEC, 0);
	archive->rewrite =
		rewrite_start(writer_of(archive), archive->output.fd, next_fd, length_ns);
	archive->earlier_losses += archive->books.run->lost_events;
	archive->books.run->lost_events = 0;
	books_restart_peaks(&archive->books, end_ns);
	return true;
}

static bool finish_rewrite(struct archive *archive, GError **error)
{
	struct capture_writer *writer = writer_of(archive);
	g_autofree char *path = g_steal_pointer(&archive->next_path);
	uint64_t size =
		archive->rewrite->result ? capture_writer_size(archive->rewrite->result) : 0;
	uint64_t border_ns;
	bool is_done =
		rewrite_finish(g_steal_pointer(&archive->rewrite), writer, &border_ns, error);

	if (is_done && path)
		archive->output.on_finished(*archive->output.path, archive->ended_fd);
	if (archive->ended_fd >= 0)
		close(archive->ended_fd);
	archive->ended_fd = -1;
	if (!is_done) {
		if (path)
			unlink(path);
		return explain(archive, error);
	}
	allowance_restart(&archive->allowance, size);
	if (path) {
		g_free(*archive->output.path);
		*archive->output.path = g_steal_pointer(&path);
		archive->origin_ns += border_ns;
		archive->books.run->start_unix_ns += border_ns;
		archive->books.run->period++;
	} else {
		archive->books.run->history_from_ns = archive->origin_ns + border_ns;
	}
	/* What has waited may have an older state of it. */
	capture_update_run(writer, 1, archive->books.run);
	if (!capture_writer_flush(writer, error))
		return explain(archive, error);
	archive->output.on_replaced(archive->output.recording);
	return true;
}

bool archive_settle(struct archive *archive, GError **error)
{
	if (!archive->rewrite)
		return true;
	while (!rewrite_wait(archive->rewrite, HEARTBEAT_US))
		shared_beat(archive->books.shared);
	return finish_rewrite(archive, error);
}

static bool drop_history(struct archive *archive, uint64_t now_ns, GError **error)
{
	uint64_t border_ns = allowance_choose_border(&archive->allowance, now_ns);

	capture_update_run(writer_of(archive), 1, archive->books.run);
	if (!capture_writer_flush(writer_of(archive), error))
		return explain(archive, error);
	archive->rewrite = rewrite_start(writer_of(archive), archive->output.fd, -1,
					 border_ns - MIN(archive->origin_ns, border_ns));
	return true;
}

static void announce_fallback(struct archive *archive)
{
	const struct allowance *allowance = &archive->allowance;
	g_autofree char *path = text_for_terminal(*archive->output.path);
	g_autofree char *text = g_strdup_printf(
		"%s has reached %s%s, so from now on it keeps totals and the newest %s of history; "
		"--keep SIZE chooses how much",
		path, units_bytes((int64_t)allowance->size).text, allowance->remark,
		units_bytes((int64_t)allowance->keep_bytes).text);
	g_autofree char *line = g_strdup_printf("prof: %s\n", text);
	struct pollfd summary = { .fd = archive->output.summary_fd, .events = POLLOUT };

	archive->books.run->keep_bytes = allowance->keep_bytes;
	archive->books.run->keep_cause = allowance->cause;
	archive->sweeper.is_eager = true;
	log_warning("%s", text);
	if (poll(&summary, 1, 0) > 0)
		io_write_all(summary.fd, line, strlen(line));
}

static void note_size(struct archive *archive, uint64_t now_ns)
{
	const struct capture_writer *writer = writer_of(archive);

	if (allowance_note(&archive->allowance, archive->output.fd, capture_writer_size(writer),
			   capture_writer_table_bytes(writer), now_ns))
		announce_fallback(archive);
}

static bool has_names(struct archive *archive, uint64_t now_ns)
{
	archive->due_since_ns = archive->due_since_ns ?: now_ns;
	if (!modules_collect_names(archive->books.ledger->modules, NAMES_WAIT_US) &&
	    now_ns < archive->due_since_ns + NAMES_PATIENCE_NS)
		return false;
	archive->due_since_ns = 0;
	return true;
}

static bool follow_rewrite(struct archive *archive, GError **error)
{
	if (translator_count_waiting(capture_writer_translator(writer_of(archive))) > WAITING_MAX)
		return archive_settle(archive, error);
	return !rewrite_wait(archive->rewrite, 0) || finish_rewrite(archive, error);
}

static bool is_period_over(const struct archive *archive, uint64_t now_ns)
{
	uint64_t period_ns = archive->period_ns;

	return period_ns && now_ns / period_ns > archive->origin_ns / period_ns &&
	       now_ns - archive->origin_ns > period_ns / 2 &&
	       !(archive->output.sender && stream_sender_is_behind(archive->output.sender));
}

bool archive_poll(struct archive *archive, uint64_t ticks, GError **error)
{
	uint64_t now_ns = clock_to_ns(&archive->books.ledger->clock, ticks);

	sweeper_poll(&archive->sweeper, &archive->books, ticks);
	if (archive->rewrite && !follow_rewrite(archive, error))
		return false;
	if (archive->rewrite || !archive->is_regular)
		return true;
	if (allowance_wants_flush(&archive->allowance,
				  capture_writer_unflushed_size(writer_of(archive))) &&
	    !capture_writer_flush(writer_of(archive), error))
		return explain(archive, error);
	note_size(archive, now_ns);
	if (archive->snapshots.orders.length && has_names(archive, now_ns))
		snapshots_take(&archive->snapshots, &archive->books, archive->output.fd, ticks);
	/* Their descriptors share the file's lock, and its contents may be replaced. */
	if (atomic_load(&archive->snapshots.copying))
		return true;
	if (is_period_over(archive, now_ns) && has_names(archive, now_ns))
		return end_period(archive, ticks, error);
	return !allowance_is_spent(&archive->allowance) || drop_history(archive, now_ns, error);
}

static void await_copies(struct archive *archive)
{
	while (atomic_load(&archive->snapshots.copying)) {
		shared_beat(archive->books.shared);
		g_usleep(1000);
	}
}

bool archive_close(struct archive *archive, GError **error)
{
	uint64_t keep_bytes = archive->allowance.keep_bytes;
	g_autoptr(GError) failure = NULL;
	bool is_sound = capture_writer_flush(writer_of(archive), &failure);

	/* The allowance is not told of the closing records, which would push out all history. */
	if (is_sound && keep_bytes && capture_writer_size(writer_of(archive)) > keep_bytes) {
		await_copies(archive);
		is_sound = drop_history(archive, archive->books.run->duration_ns, &failure) &&
			   archive_settle(archive, &failure);
	}
	/* The run has ended before their turn, so they get all of it. */
	snapshots_give_all(&archive->snapshots, writer_of(archive), archive->output.fd, failure);
	if (!is_sound)
		g_propagate_error(error, g_steal_pointer(&failure));
	return is_sound;
}
