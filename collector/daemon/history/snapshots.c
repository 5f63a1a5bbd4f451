#include "collector/daemon/history/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/io.h"

/* A snapshot: the start of a file, and an ending. */
struct order {
	GAsyncQueue *ready;
	int fd, ending_fd; /* the second may be -1 */
	uint64_t size;
	GError *error;
	_Atomic unsigned *copying;
};

void snapshots_order(struct snapshots *snapshots, struct control_call *call)
{
	struct order *order = call->state = g_new(struct order, 1);

	*order = (struct order){ g_async_queue_new(), -1, -1, .copying = &snapshots->copying };
	g_queue_push_tail(&snapshots->orders, order);
}

static void fill_orders(struct snapshots *snapshots, const struct capture_writer *writer, int fd,
			int ending_fd, const GError *failure)
{
	for (struct order *order; (order = g_queue_pop_head(&snapshots->orders));) {
		order->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (ending_fd >= 0)
			order->ending_fd = fcntl(ending_fd, F_DUPFD_CLOEXEC, 0);
		order->size = capture_writer_size(writer);
		if (failure || order->fd < 0 || (order->ending_fd < 0 && ending_fd >= 0))
			error_set(&order->error, "the collector cannot make a snapshot: %s",
				  failure ? failure->message : g_strerror(errno));
		atomic_fetch_add(&snapshots->copying, 1);
		g_async_queue_push(order->ready, order);
	}
}

void snapshots_take(struct snapshots *snapshots, struct books *books, int fd, uint64_t ticks)
{
	g_autoptr(GError) failure = NULL;
	int ending_fd = memfd_create("ending", MFD_CLOEXEC);

	if (ending_fd < 0) {
		error_set(&failure, "%s", g_strerror(errno));
	} else {
		books_catch_up(books, ticks);
		books_write_ending(books, ending_fd, &failure);
	}
	fill_orders(snapshots, books->ledger->writer, fd, ending_fd, failure);
	if (ending_fd >= 0)
		close(ending_fd);
}

void snapshots_give_all(struct snapshots *snapshots, const struct capture_writer *writer, int fd,
			const GError *failure)
{
	fill_orders(snapshots, writer, fd, -1, failure);
}

static bool copy_order(const struct order *order, int fd)
{
	return io_copy_start(order->fd, (off_t)order->size, fd) &&
	       (order->ending_fd < 0 ||
		io_copy_start(order->ending_fd, lseek(order->ending_fd, 0, SEEK_END), fd));
}

bool snapshots_deliver(struct control_call *call, GError **error)
{
	g_autofree struct order *order = call->state;

	g_async_queue_pop(order->ready);
	g_async_queue_unref(order->ready);
	if (!order->error && !copy_order(order, call->fd))
		error_set(&order->error, "cannot write the snapshot: %s", g_strerror(errno));
	if (order->fd >= 0)
		close(order->fd);
	if (order->ending_fd >= 0)
		close(order->ending_fd);
	atomic_fetch_sub(order->copying, 1);
	if (order->error)
		g_propagate_error(error, order->error);
	return !order->error;
}
