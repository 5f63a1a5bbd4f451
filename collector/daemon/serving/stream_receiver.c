#include "collector/daemon/serving/stream_receiver.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/io.h"
#include "collector/base/units.h"
#include "collector/capture/soundness.h"
#include "collector/daemon/serving/log.h"
#include "collector/daemon/serving/retention.h"
#include "protocol/output.h"
#include "protocol/stream.h"

struct arriving_file {
	int fd;
	uint64_t size, sound_bytes;
};

struct receiver {
	struct sessions *sessions;
	int socket;
	char path[PATH_MAX];
	struct arriving_file capture;
	/* It takes the capture's place once it has come as far as the sender had at its start. */
	struct arriving_file successor;
	char *successor_path;
	uint64_t successor_goal;
	struct board *board;
	struct packet_piece piece;
};

static void drop_successor(struct receiver *receiver)
{
	if (!receiver->successor_path)
		return;
	close(receiver->successor.fd);
	unlink(receiver->successor_path);
	g_clear_pointer(&receiver->successor_path, g_free);
}

static bool fail_to_write(const struct receiver *receiver, GError **error)
{
	return error_set(error, "cannot write %s: %s", receiver->path, g_strerror(errno));
}

static bool begin_successor(struct receiver *receiver, GError **error)
{
	g_autofree char *path = g_strconcat(receiver->path, ".XXXXXX", NULL);

	drop_successor(receiver);
	receiver->successor =
		(struct arriving_file){ .fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600) };
	if (receiver->successor.fd < 0)
		return fail_to_write(receiver, error);
	flock(receiver->successor.fd, LOCK_EX);
	receiver->successor_path = g_steal_pointer(&path);
	receiver->successor_goal = MAX(receiver->piece.file_bytes, 1);
	return true;
}

static bool promote_successor(struct receiver *receiver, GError **error)
{
	if (!receiver->successor_path || receiver->successor.sound_bytes < receiver->successor_goal)
		return true;
	if (rename(receiver->successor_path, receiver->path) != 0)
		return fail_to_write(receiver, error);
	close(receiver->capture.fd);
	receiver->capture = receiver->successor;
	g_clear_pointer(&receiver->successor_path, g_free);
	return true;
}

static bool has_room(const struct receiver *receiver, const struct arriving_file *file, size_t more,
		     GError **error)
{
	uint64_t limit = receiver->sessions->retained_bytes;

	if (limit && file->size + more > limit)
		return error_set(
			error,
			"the capture has outgrown profd's --retain of %s; record with --keep",
			units_bytes((int64_t)limit).text);
	return !retention_disk_is_nearly_full(receiver->sessions->folder) ||
	       error_set(error, "profd's disk is nearly full");
}

static bool take_piece(struct receiver *receiver, size_t size, GError **error)
{
	const struct packet_piece *piece = &receiver->piece;

	if (!piece->offset && receiver->capture.size && !begin_successor(receiver, error))
		return false;

	struct arriving_file *file =
		receiver->successor_path ? &receiver->successor : &receiver->capture;

	if (piece->offset != file->size)
		return error_set(error, "a piece of the capture is missing");
	if (!has_room(receiver, file, size, error))
		return false;
	if (!io_write_all(file->fd, piece->bytes, size))
		return fail_to_write(receiver, error);
	if (!soundness_advance(file->fd, file->size += size, &file->sound_bytes))
		return error_set(error, "what came is damaged, or is no capture");
	if (!promote_successor(receiver, error))
		return false;
	board_post(receiver->board, receiver->capture.fd, receiver->path, piece->figures);
	return true;
}

static bool take_end(struct receiver *receiver, GError **error)
{
	const struct arriving_file *capture = &receiver->capture;

	if (receiver->successor_path || !capture->size || capture->sound_bytes != capture->size)
		return error_set(error, "the stream ended in the middle of a chunk");
	/* The sender is about to remove its copy. */
	return fdatasync(capture->fd) == 0 || fail_to_write(receiver, error);
}

static bool take_pieces(struct receiver *receiver, GError **error)
{
	const size_t fixed_size = offsetof(struct packet_piece, bytes);
	struct packet_header header;
	struct packet_fds fds;
	struct packet_stream_ready ready = { .keep_bytes = receiver->sessions->limits.keep_bytes,
					     .period_ns = receiver->sessions->limits.period_ns };
	size_t ready_size = offsetof(struct packet_stream_ready, path) +
			    g_strlcpy(ready.path, receiver->path, sizeof(ready.path));

	for (int result = packet_send(receiver->socket, PACKET_READY, &ready, ready_size, NULL);;
	     result = packet_send(receiver->socket, PACKET_READY, NULL, 0, NULL)) {
		fds.count = 0;
		/* What a sender has sent before it left is still there. */
		if (result != -EAGAIN)
			result = packet_receive(receiver->socket, &header, &receiver->piece,
						sizeof(receiver->piece), &fds);
		packet_fds_close(&fds);
		if (result < 0)
			return error_set(error, "%s",
					 result == -EAGAIN ? "the sender fell silent" :
					 result == -ECONNRESET ?
							     "the link was cut" :
							     "what came is no packet of prof's");
		if (header.type == PACKET_END)
			return take_end(receiver, error);
		if (header.type != PACKET_PIECE || header.size < fixed_size)
			return error_set(error, "an unexpected packet came");
		if (!take_piece(receiver, header.size - fixed_size, error))
			return false;
	}
}

static void close_capture(struct receiver *receiver, const GError *failure)
{
	const struct arriving_file *capture = &receiver->capture;

	board_close(receiver->board);
	drop_successor(receiver);
	if (failure)
		log_warning("the stream into %s ended early: %s", receiver->path, failure->message);
	if (!capture->sound_bytes || ftruncate(capture->fd, (off_t)capture->sound_bytes) != 0)
		unlink(receiver->path);
	if (capture->sound_bytes)
		receiver->sessions->on_finished(receiver->path, capture->fd);
	close(capture->fd);
}

/* Containers and periods bring one pid again and again, and an upload must not replace another. */
static char *make_time_tag(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *second = g_date_time_format(now, "%Y%m%dT%H%M%S");

	return g_strdup_printf(".%s.%03dZ", second, g_date_time_get_microsecond(now) / 1000);
}

bool stream_receive(struct sessions *sessions, int socket, const struct board_entry *tree,
		    GError **error)
{
	g_autofree struct receiver *receiver = g_new0(struct receiver, 1);
	g_autoptr(GError) failure = NULL;
	g_autofree char *tag = make_time_tag();
	char text[PATH_MAX + 256];
	struct line path = LINE_OVER(receiver->path), problem = LINE_OVER(text);

	receiver->sessions = sessions;
	receiver->socket = socket;
	receiver->capture.fd =
		output_create(sessions->folder, tree->command.size ? tree->command.bytes : "",
			      (int)tree->pid, tag, &path, &problem);
	if (receiver->capture.fd < 0)
		return error_set(error, "%s", text);
	receiver->board = board_open(tree);
	board_post(receiver->board, receiver->capture.fd, receiver->path,
		   (struct tree_figures){ -1, -1, -1, -1, -1 });
	log_info("receiving a stream from user %u into %s", tree->uid, receiver->path);
	socket_set_patience(socket, STREAM_SILENCE_SECONDS);
	if (!take_pieces(receiver, &failure) && sessions->is_stopping)
		g_prefix_error(&failure, "profd was told to stop, so ");
	close_capture(receiver, failure);
	if (failure)
		sessions_dismiss(socket, failure);
	else
		packet_send(socket, PACKET_ANSWER, NULL, 0, NULL);
	return true;
}
