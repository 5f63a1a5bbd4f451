#include "collector/capture/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/capture/format.h"
#include "collector/capture/framing.h"
#include "collector/capture/proportion.h"
#include "collector/capture/storage.h"

/* A collector at work writes every second, so one that is silent for this long is stuck. */
#define SILENCE_LIMIT_US (3 * G_USEC_PER_SEC)
#define POLL_US 2000

static struct capture *read_capture(FILE *file, history_visitor *visit, void *data, GError **error)
{
	g_autoptr(capture) capture = g_new0(struct capture, 1);
	enum chunk_result result;

	capture->storage = storage_new();
	if (!framing_read_header(file, error))
		return NULL;
	capture->file_size = sizeof(struct format_header);
	if (visit)
		storage_keep_texts(capture->storage);
	while ((result = framing_read_chunk(file, capture)) == CHUNK_READ)
		if (visit)
			storage_pass_history(capture->storage, visit, data);
	if (ferror(file)) {
		error_set(error, "%s", g_strerror(errno));
		return NULL;
	}
	if (result == CHUNK_DAMAGED && capture->file_size == sizeof(struct format_header)) {
		error_set(error, "the capture is damaged from its start; record it again");
		return NULL;
	}
	if (result == CHUNK_DAMAGED) {
		error_set(error,
			  "the capture is damaged after byte %" G_GUINT64_FORMAT
			  "; `head -c %" G_GUINT64_FORMAT "` of it gives the part that is sound",
			  capture->file_size, capture->file_size);
		return NULL;
	}
	storage_publish(capture->storage, capture);
	if (!proportion_check(capture, error))
		return NULL;
	if (result == CHUNK_CUT)
		capture->cut_reason = "the file is cut short";
	else if (!capture->run->closed)
		capture->cut_reason =
			*capture->run->streamed_from ?
				"its stream was cut, or the collector did not finish it" :
				"the collector did not finish it, or the file is cut short";
	capture->complete =
		!capture->cut_reason && !capture->run->interrupted && !capture->run->lost_events;
	return g_steal_pointer(&capture);
}

static FILE *open_at(int fd, long offset, GError **error)
{
	FILE *file = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");

	if (file)
		fseek(file, offset, SEEK_SET);
	else
		error_set(error, "%s", g_strerror(errno));
	return file;
}

struct capture *capture_stream(int fd, history_visitor *visit, void *data, GError **error)
{
	FILE *file = open_at(fd, 0, error);
	struct capture *capture = file ? read_capture(file, visit, data, error) : NULL;

	if (file)
		fclose(file);
	return capture;
}

bool capture_stream_again(struct capture *capture, int fd, history_visitor *visit, void *data,
			  GError **error)
{
	struct capture place = { .storage = capture->storage,
				 .file_size = sizeof(struct format_header) };
	FILE *file = open_at(fd, (long)place.file_size, error);

	if (!file)
		return false;
	storage_rewind_history(place.storage);
	while (place.file_size < capture->file_size &&
	       framing_read_chunk(file, &place) == CHUNK_READ)
		storage_pass_history(place.storage, visit, data);
	fclose(file);
	return place.file_size == capture->file_size ||
	       error_set(error, "the capture changed while it was read");
}

struct capture *capture_open_fd(int fd, const char *path, GError **error)
{
	struct capture *capture = capture_stream(fd, NULL, NULL, error);

	if (!capture)
		g_prefix_error(error, "%s: ", path);
	return capture;
}

/* The collector holds an exclusive lock until it has closed the capture. */
static bool is_being_written(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB) != 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

/* Until its collector has written anything, a file is empty, or has a byte of an earlier capture.
 */
static void wait_for_first_chunk(int fd)
{
	int64_t deadline_us = g_get_monotonic_time() + (int64_t)SILENCE_LIMIT_US;
	struct stat status;

	while (fstat(fd, &status) == 0 && status.st_size < (off_t)sizeof(struct format_header) &&
	       is_being_written(fd) && g_get_monotonic_time() < deadline_us)
		g_usleep(POLL_US);
}

/* Returns false if the collector falls silent, or is still following the command's children. */
static bool wait_for_collector(int fd)
{
	int64_t start_us = g_get_monotonic_time(), last_write_us = start_us;
	off_t size = 0;
	struct stat status;

	while (is_being_written(fd)) {
		int64_t now_us = g_get_monotonic_time();

		if (fstat(fd, &status) == 0 && status.st_size != size) {
			size = status.st_size;
			last_write_us = now_us;
		}
		if (now_us - last_write_us > SILENCE_LIMIT_US ||
		    now_us - start_us > 10 * (int64_t)SILENCE_LIMIT_US)
			return false;
		g_usleep(POLL_US);
	}
	return true;
}

/* A collector that drops old history puts a new file in the old one's place. */
static bool was_replaced(int fd, const char *path)
{
	struct stat opened, named;

	return fstat(fd, &opened) == 0 && S_ISREG(opened.st_mode) && stat(path, &named) == 0 &&
	       opened.st_ino != named.st_ino;
}

/* The pid of a stream from another machine means nothing here. */
static bool has_lost_its_command(const struct capture_run *run)
{
	return (!*run->streamed_from || g_str_equal(run->streamed_from, g_get_host_name())) &&
	       kill((pid_t)run->pid, 0) != 0 && errno == ESRCH;
}

static struct capture *open_once(const char *path, bool *is_stale, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		error_set(error, "%s: %s", path, g_strerror(errno));
		return NULL;
	}
	wait_for_first_chunk(fd);

	bool was_being_written = is_being_written(fd);
	struct capture *capture = capture_open_fd(fd, path, error);

	if (capture && !capture->run->closed && was_being_written) {
		if (has_lost_its_command(capture->run) && wait_for_collector(fd)) {
			capture_free(capture);
			capture = capture_open_fd(fd, path, error);
		} else {
			capture->cut_reason = "it is still being written";
		}
	}
	*is_stale =
		capture && (!capture->run->closed || was_being_written) && was_replaced(fd, path);
	close(fd);
	return capture;
}

struct capture *capture_open(const char *path, GError **error)
{
	enum { ATTEMPTS = 3 };

	for (unsigned attempt = 1;; attempt++) {
		bool is_stale = false;
		struct capture *capture = open_once(path, &is_stale, error);

		if (!is_stale || attempt == ATTEMPTS)
			return capture;
		capture_free(capture);
	}
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	storage_free(capture->storage);
	g_free(capture);
}

char **capture_command_split(struct capture_command command)
{
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	for (struct cursor cursor = cursor_over(command.bytes, command.size); cursor_left(&cursor);)
		g_strv_builder_add(arguments, cursor_string(&cursor));
	return g_strv_builder_end(arguments);
}

bool commands_equal(struct capture_command a, struct capture_command b)
{
	return a.size == b.size && (!a.size || memcmp(a.bytes, b.bytes, a.size) == 0);
}
