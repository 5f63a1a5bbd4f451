#include "collector/daemon/serving/stream_sender.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/locked.h"
#include "collector/base/units.h"
#include "collector/daemon/serving/stream_link.h"

#define SECOND_US ((int64_t)G_USEC_PER_SEC)
/* How long the end of a run waits for the link: without progress, and in all if it is in a hurry.
 */
#define STILL_MAX_US (3 * SECOND_US)
#define HURRIED_MAX_US (10 * SECOND_US)
#define BEAT_US 50000
#define RETRY_MIN_MS 1000
#define RETRY_MAX_MS 60000
#define BACKLOG_MAX 16
#define BACKLOG_MAX_BYTES (UINT64_C(256) << 20)

/* One capture. */
struct parcel {
	int fd; /* of a finished one, -1 until its turn */
	ino_t inode;
	uint64_t size, sent;
	char *path; /* once it is finished */
	bool is_spool;
};

struct stream_sender {
	char *socket_path;
	GBytes *greeting;
	struct archive_limits limits;
	int wake; /* an eventfd */
	GThread *thread;

	/* The thread's own. */
	struct stream_link link;
	struct packet_piece piece;
	int64_t spoke_us;
	bool has_sent_end;

	GMutex lock;
	GCond changed;
	GQueue parcels; /* all but the last are finished */
	struct tree_figures figures;
	int64_t heard_us;
	char *delivered_path;
	GError *failure; /* why there is no link */
	bool is_last;	 /* no more will be offered, so a link that fails is not tried for long */
	bool must_stop, has_stopped;
};

static void parcel_free(void *data)
{
	struct parcel *parcel = data;

	if (parcel->fd >= 0)
		close(parcel->fd);
	g_free(parcel->path);
	g_free(parcel);
}

struct archive_limits stream_sender_limits(const struct stream_sender *sender)
{
	return sender->limits;
}

void stream_sender_offer(struct stream_sender *sender, int fd, struct tree_figures figures)
{
	LOCKED(&sender->lock);
	struct parcel *parcel = g_queue_peek_tail(&sender->parcels);
	struct stat status = { 0 };

	fstat(fd, &status);
	if (!parcel || parcel->path) {
		g_queue_push_tail(&sender->parcels, parcel = g_new0(struct parcel, 1));
		parcel->fd = -1;
	}
	if (parcel->inode != status.st_ino || (uint64_t)status.st_size < parcel->size) {
		if (parcel->fd >= 0)
			close(parcel->fd);
		*parcel = (struct parcel){ files_open_anew(fd), .inode = status.st_ino };
	}
	parcel->size = (uint64_t)status.st_size;
	sender->figures = figures;
	eventfd_write(sender->wake, 1);
}

void stream_sender_finish(struct stream_sender *sender, const char *path, bool is_spool)
{
	LOCKED(&sender->lock);
	struct parcel *parcel = g_queue_peek_tail(&sender->parcels);
	struct stat status;

	/* A period has gained its ending since it was last offered. */
	if (fstat(parcel->fd, &status) == 0)
		parcel->size = (uint64_t)status.st_size;
	parcel->path = g_strdup(path);
	parcel->is_spool = is_spool;
	/* They pile up while there is no link. */
	if (sender->parcels.length > 1 && parcel->fd >= 0) {
		close(parcel->fd);
		parcel->fd = -1;
	}
	eventfd_write(sender->wake, 1);
}

bool stream_sender_is_behind(struct stream_sender *sender)
{
	LOCKED(&sender->lock);
	uint64_t bytes = 0;

	for (const GList *link = sender->parcels.head; link && link->next; link = link->next)
		bytes += ((const struct parcel *)link->data)->size;
	return sender->parcels.length > BACKLOG_MAX || bytes >= BACKLOG_MAX_BYTES;
}

static bool has_work(struct stream_sender *sender)
{
	LOCKED(&sender->lock);
	const struct parcel *parcel = g_queue_peek_head(&sender->parcels);

	return parcel && !sender->has_sent_end &&
	       (parcel->sent < parcel->size || parcel->path ||
		g_get_monotonic_time() - sender->spoke_us > STREAM_HEARTBEAT_SECONDS * SECOND_US);
}

/* Returns how many bytes the next piece has, or -1 with errno set. */
static ssize_t fill_piece(struct stream_sender *sender)
{
	LOCKED(&sender->lock);
	struct parcel *parcel = g_queue_peek_head(&sender->parcels);
	struct packet_piece *piece = &sender->piece;
	size_t size = MIN(parcel->size - parcel->sent, sizeof(piece->bytes));

	if (parcel->fd < 0 && parcel->path)
		parcel->fd = open(parcel->path, O_RDONLY | O_CLOEXEC);
	piece->offset = parcel->sent;
	piece->file_bytes = parcel->size;
	piece->figures = sender->figures;
	sender->has_sent_end = !size && parcel->path;
	parcel->sent += size;
	errno = ENODATA;
	return pread(parcel->fd, piece->bytes, size, (off_t)piece->offset) == (ssize_t)size ?
		       (ssize_t)size :
		       -1;
}

static bool speak(struct stream_sender *sender, GError **error)
{
	ssize_t size = fill_piece(sender);

	sender->spoke_us = g_get_monotonic_time();
	if (size < 0) {
		sender->link.is_refused = true;
		return error_set(error, "it cannot be read back: %s", g_strerror(errno));
	}
	return sender->has_sent_end ?
		       stream_link_send(&sender->link, PACKET_END, NULL, 0, error) :
		       stream_link_send(&sender->link, PACKET_PIECE, &sender->piece,
					offsetof(struct packet_piece, bytes) + (size_t)size, error);
}

/* Returns false if the thread is to end. */
static bool nap(struct stream_sender *sender, struct pollfd *link, int timeout_ms)
{
	struct pollfd watched[] = { { .fd = sender->wake, .events = POLLIN }, *link };

	if (poll(watched, LENGTH(watched), timeout_ms) > 0 && watched[0].revents)
		eventfd_read(sender->wake, &(eventfd_t){ 0 });
	*link = watched[1];

	LOCKED(&sender->lock);

	return !sender->must_stop;
}

static void note_heard(struct stream_sender *sender)
{
	LOCKED(&sender->lock);

	sender->heard_us = g_get_monotonic_time();
	g_clear_error(&sender->failure);
}

static bool send_parcel(struct stream_sender *sender, GError **error)
{
	struct stream_link *link = &sender->link;

	sender->has_sent_end = false;
	note_heard(sender);
	while (!link->is_delivered || !sender->has_sent_end) {
		struct pollfd ready = { link->socket, POLLIN | (has_work(sender) ? POLLOUT : 0),
					0 };

		if (!nap(sender, &ready, 1000))
			return error_set(error, "the collector was told to stop");
		if (ready.revents & ~POLLOUT) {
			if (!stream_link_receive(link, error))
				return false;
			note_heard(sender);
		} else if (g_get_monotonic_time() - sender->heard_us >
			   STREAM_SILENCE_SECONDS * SECOND_US) {
			return error_set(error, "profd fell silent");
		}
		if (ready.revents & POLLOUT && has_work(sender) && !speak(sender, error))
			return false;
	}
	return true;
}

/* Takes over `failure`. Returns whether there is anything more to try. */
static bool conclude(struct stream_sender *sender, GError *failure, bool was_last_try)
{
	LOCKED(&sender->lock);
	struct parcel *parcel = g_queue_peek_head(&sender->parcels);

	stream_link_close(&sender->link);
	g_clear_error(&sender->failure);
	sender->failure = failure;
	if (failure && parcel) {
		parcel->sent = 0;
	} else if (!failure) {
		if (parcel->is_spool)
			unlink(parcel->path);
		parcel_free(g_queue_pop_head(&sender->parcels));
		g_free(sender->delivered_path);
		sender->delivered_path = g_steal_pointer(&sender->link.path);
	}
	sender->has_stopped =
		sender->must_stop || (failure && (was_last_try || sender->link.is_refused));
	g_cond_broadcast(&sender->changed);
	return !sender->has_stopped;
}

/* Until there is something to send and `wait_ms` is over. The end of the run cuts that short. */
static bool await_next_try(struct stream_sender *sender, int wait_ms, bool *is_last_try)
{
	int64_t due_us = g_get_monotonic_time() + (int64_t)wait_ms * 1000;

	for (int timeout_ms = 0; nap(sender, &(struct pollfd){ .fd = -1 }, timeout_ms);
	     timeout_ms = 1000) {
		LOCKED(&sender->lock);

		*is_last_try = sender->is_last;
		if (sender->parcels.length && (sender->is_last || g_get_monotonic_time() >= due_us))
			return true;
	}
	return false;
}

static void *send_all(void *data)
{
	struct stream_sender *sender = data;
	bool is_last_try = false;
	int wait_ms = 0;

	do {
		GError *failure = NULL;
		bool is_delivered = (sender->link.socket >= 0 ||
				     stream_link_open(&sender->link, sender->socket_path,
						      sender->greeting, &failure)) &&
				    send_parcel(sender, &failure);

		wait_ms = is_delivered ? 0 : CLAMP(wait_ms * 2, RETRY_MIN_MS, RETRY_MAX_MS);
		if (!conclude(sender, failure, is_last_try))
			break;
	} while (await_next_try(sender, wait_ms, &is_last_try));
	return NULL;
}

struct stream_sender *stream_sender_new(const char *socket_path, const struct packet_open *open,
					size_t size, GError **error)
{
	struct stream_sender *sender = g_new0(struct stream_sender, 1);

	sender->socket_path = g_strdup(socket_path);
	sender->greeting = g_bytes_new(open, size);
	sender->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	g_mutex_init(&sender->lock);
	g_cond_init(&sender->changed);
	if (stream_link_open(&sender->link, socket_path, sender->greeting, error)) {
		sender->limits = sender->link.limits;
		sender->thread = g_thread_new("prof-stream", send_all, sender);
		return sender;
	}
	g_prefix_error(error, "cannot stream to a profd at %s: ", socket_path);
	stream_sender_free(sender, NULL);
	return NULL;
}

/* With the lock held. Returns false if there is nothing to wait for. */
static bool wait_a_little(struct stream_sender *sender)
{
	if (!sender->parcels.length || sender->has_stopped)
		return false;
	g_cond_wait_until(&sender->changed, &sender->lock, g_get_monotonic_time() + BEAT_US);
	return true;
}

char *stream_sender_await(struct stream_sender *sender, bool (*beat)(void *), void *data,
			  GError **error)
{
	LOCKED(&sender->lock);
	int64_t start_us = g_get_monotonic_time(), now_us = start_us;

	sender->is_last = true;
	eventfd_write(sender->wake, 1);
	while (now_us - MAX(start_us, sender->heard_us) < STILL_MAX_US &&
	       (beat(data) || now_us - start_us < HURRIED_MAX_US) && wait_a_little(sender))
		now_us = g_get_monotonic_time();

	const struct parcel *last = g_queue_peek_tail(&sender->parcels);

	if (!last)
		return g_strdup(sender->delivered_path);

	g_autofree char *others = g_strdup_printf(
		" with %s",
		units_counted(sender->parcels.length - 1, "earlier one", "earlier ones").text);

	if (sender->has_stopped)
		error_set(error, "the capture did not reach the profd at %s: %s; it is in %s%s",
			  sender->socket_path, sender->failure->message, last->path,
			  sender->parcels.length > 1 ? others : "");
	else
		error_set(error,
			  "the link to the profd at %s is slow, so sending goes on in the "
			  "background; until that is done, the capture is in %s%s",
			  sender->socket_path, last->path,
			  sender->parcels.length > 1 ? others : "");
	return NULL;
}

void stream_sender_free(struct stream_sender *sender, const _Atomic bool *is_interrupted)
{
	g_mutex_lock(&sender->lock);
	while (is_interrupted && !*is_interrupted && wait_a_little(sender))
		;
	sender->must_stop = true;
	g_mutex_unlock(&sender->lock);
	eventfd_write(sender->wake, 1);
	if (sender->thread)
		g_thread_join(sender->thread);
	stream_link_close(&sender->link);
	close(sender->wake);
	g_queue_clear_full(&sender->parcels, parcel_free);
	g_clear_error(&sender->failure);
	g_bytes_unref(sender->greeting);
	g_free(sender->link.path);
	g_free(sender->delivered_path);
	g_free(sender->socket_path);
	g_free(sender);
}
