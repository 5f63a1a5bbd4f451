#include "collector/daemon/serving/board.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/locked.h"
#include "protocol/sys.h"

#define PIECE_MAX (1u << 20)

struct board {
	struct board_entry entry;
	uint64_t start_ns;
	/* Opened anew, so that it shares no lock with the writer's. -1 for a pipe. */
	int fd;
	dev_t device;
	ino_t inode;
	uint64_t file;
	GList link;
};

static GMutex lock;
static GQueue boards;

struct board *board_open(const struct board_entry *entry)
{
	struct board *board = g_new(struct board, 1);

	*board = (struct board){ *entry, monotonic_ns(), .fd = -1, .link.data = board };
	board->entry.id = g_strdup(entry->id);
	board->entry.label = g_strdup(entry->label);
	board->entry.path = NULL;
	board->entry.command.bytes = g_memdup2(entry->command.bytes, entry->command.size);
	return board;
}

void board_post(struct board *board, int fd, const char *path, struct tree_figures figures)
{
	struct stat status = { 0 };
	bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	bool is_new = is_file && (status.st_dev != board->device || status.st_ino != board->inode ||
				  status.st_size < board->entry.file_bytes);
	int former_fd = is_new ? board->fd : -1, own_fd = is_new ? files_open_anew(fd) : board->fd;

	g_mutex_lock(&lock);
	if (!board->entry.path)
		g_queue_push_tail_link(&boards, &board->link);
	g_free((char *)board->entry.path);
	board->entry.path = g_strdup(path);
	board->entry.figures = figures;
	board->entry.file_bytes = is_file ? status.st_size : -1;
	board->fd = own_fd;
	board->device = status.st_dev;
	board->inode = status.st_ino;
	board->file += is_new;
	g_mutex_unlock(&lock);
	if (former_fd >= 0)
		close(former_fd);
}

void board_close(struct board *board)
{
	g_mutex_lock(&lock);
	if (board->entry.path)
		g_queue_unlink(&boards, &board->link);
	g_mutex_unlock(&lock);
	if (board->fd >= 0)
		close(board->fd);
	g_free((char *)board->entry.id);
	g_free((char *)board->entry.label);
	g_free((char *)board->entry.path);
	g_free((char *)board->entry.command.bytes);
	g_free(board);
}

static GVariant *describe(const struct board *board)
{
	const struct board_entry *entry = &board->entry;

	return g_variant_new("(s^ay^ay@ayuubxxxxxxx)", entry->id, entry->label, entry->path,
			     g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, entry->command.bytes,
						       entry->command.size, 1),
			     entry->pid, entry->uid, entry->is_stream,
			     (int64_t)(monotonic_ns() - board->start_ns), entry->file_bytes,
			     entry->figures.processes, entry->figures.live_bytes,
			     entry->figures.lost_events, entry->figures.is_paused,
			     entry->figures.is_estimate);
}

GVariant *boards_describe(const char *id)
{
	LOCKED(&lock);
	GVariantBuilder list;

	g_variant_builder_init(&list, G_VARIANT_TYPE("a" BOARD_ENTRY_TYPE));
	for (const GList *link = boards.head; link; link = link->next)
		if (!*id || g_str_equal(id, ((const struct board *)link->data)->entry.id))
			g_variant_builder_add_value(&list, describe(link->data));
	return g_variant_builder_end(&list);
}

struct board_entry board_entry_read(GVariant *description)
{
	struct board_entry entry;
	g_autoptr(GVariant) command = NULL;
	gboolean is_stream;
	size_t size;

	g_variant_get(description, "(&s^&ay^&ay@ayuubxxxxxxx)", &entry.id, &entry.label,
		      &entry.path, &command, &entry.pid, &entry.uid, &is_stream, &entry.age_ns,
		      &entry.file_bytes, &entry.figures.processes, &entry.figures.live_bytes,
		      &entry.figures.lost_events, &entry.figures.is_paused,
		      &entry.figures.is_estimate);
	entry.is_stream = is_stream;
	entry.command.bytes = g_variant_get_fixed_array(command, &size, 1);
	entry.command.size = size && !entry.command.bytes[size - 1] ? (uint32_t)size : 0;
	return entry;
}

/* Returns false if there is no such tree. */
static bool borrow_file(const char *id, uint64_t *file, int *fd)
{
	LOCKED(&lock);

	for (const GList *link = boards.head; link; link = link->next) {
		const struct board *board = link->data;

		if (g_str_equal(id, board->entry.id)) {
			*file = board->file;
			*fd = fcntl(board->fd, F_DUPFD_CLOEXEC, 0);
			return true;
		}
	}
	return false;
}

bool boards_read(const char *id, uint64_t file, uint64_t offset, GString *answer, GError **error)
{
	struct stat status = { 0 };
	uint64_t current = 0;
	int fd = -1;

	if (borrow_file(id, &current, &fd) && fstat(fd, &status) != 0)
		return error_set(error, "its capture cannot be read back, as a pipe cannot; "
					"record to a file");

	uint64_t file_bytes = (uint64_t)status.st_size;

	offset = file == current && offset <= file_bytes ? offset : 0;

	struct board_piece piece = { GUINT64_TO_LE(current), GUINT64_TO_LE(offset),
				     GUINT64_TO_LE(file_bytes) };
	size_t size = MIN(file_bytes - offset, PIECE_MAX);

	g_string_append_len(answer, (const char *)&piece, sizeof(piece));
	if (fd < 0)
		return true;

	size_t start = answer->len;
	ssize_t got = pread(fd, g_string_set_size(answer, start + size)->str + start, size,
			    (off_t)offset);

	g_string_truncate(answer, start + (size_t)MAX(got, 0));
	close(fd);
	return got >= 0 || error_set(error, "cannot read its capture: %s", g_strerror(errno));
}
