#include "collector/daemon/history/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/io.h"

enum { RETURNED_BYTES = 512 << 10 };

/* Where the file is now, or NULL. The path that it was opened by may be another root's. */
static char *path_of(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *path = g_file_read_link(link, NULL);
	struct stat opened, named;

	if (!path || fstat(fd, &opened) != 0 || lstat(path, &named) != 0 ||
	    opened.st_dev != named.st_dev || opened.st_ino != named.st_ino)
		return NULL;
	return g_steal_pointer(&path);
}

static bool fail_with_errno(struct rewrite *rewrite)
{
	return error_set(&rewrite->error, "%s", g_strerror(errno));
}

static bool condense_into(struct rewrite *rewrite, int fd)
{
	g_autoptr(capture_writer) writer = capture_writer_new(fd);

	renumbering_clear(&rewrite->condensing.result);
	g_clear_error(&rewrite->error);
	g_clear_pointer(&rewrite->result, capture_writer_free);
	rewrite->condensing.to = writer;
	if (!condense(&rewrite->condensing, &rewrite->error))
		return false;
	rewrite->result = capture_writer_branch(writer, rewrite->fd);
	return true;
}

static bool adopt(struct rewrite *rewrite, int fd)
{
	return dup3(fd, rewrite->fd, O_CLOEXEC) >= 0 || fail_with_errno(rewrite);
}

/* A reader sees the old file or the new one, and so does whoever comes after a crash. */
static bool replace_by_name(struct rewrite *rewrite)
{
	g_autofree char *path = path_of(rewrite->fd);
	g_autofree char *folder = path ? g_path_get_dirname(path) : NULL;
	g_autofree char *temporary = path ? g_build_filename(folder, ".prof-XXXXXX", NULL) : NULL;
	int fd = path ? g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC, 0600) : -1;

	if (fd < 0)
		return false;
	flock(fd, LOCK_EX | LOCK_NB);

	bool is_done = files_copy_access(rewrite->fd, fd) && condense_into(rewrite, fd) &&
		       fdatasync(fd) == 0;
	g_autofree char *latest_path = path_of(rewrite->fd);

	is_done =
		is_done && latest_path && rename(temporary, latest_path) == 0 && adopt(rewrite, fd);
	if (!is_done)
		unlink(temporary);
	close(fd);
	return is_done;
}

/* For a file whose folder is full, closed or out of reach. Meanwhile it reads as cut short. */
static bool replace_contents(struct rewrite *rewrite)
{
	int fd = memfd_create("capture", MFD_CLOEXEC);

	g_clear_error(&rewrite->error);
	if (fd < 0)
		return fail_with_errno(rewrite);

	bool is_done =
		condense_into(rewrite, fd) &&
		((ftruncate(rewrite->fd, 0) == 0 && lseek(rewrite->fd, 0, SEEK_SET) == 0 &&
		  io_copy_start(fd, (off_t)capture_writer_size(rewrite->result), rewrite->fd)) ||
		 fail_with_errno(rewrite));

	close(fd);
	return is_done;
}

static void *run(void *data)
{
	struct rewrite *rewrite = data;

	/* It then never takes a core from the host just because it has woken. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	if (rewrite->next_fd >= 0) {
		if (condense_into(rewrite, rewrite->next_fd))
			adopt(rewrite, rewrite->next_fd);
		close(rewrite->next_fd);
	} else if (!replace_by_name(rewrite)) {
		replace_contents(rewrite);
	}
	lseek(rewrite->fd, 0, SEEK_END);
	g_async_queue_push(rewrite->done, rewrite);
	return NULL;
}

struct rewrite *rewrite_start(struct capture_writer *writer, int fd, int next_fd,
			      uint64_t border_ns)
{
	static const enum capture_kind kinds[] = { CAPTURE_PROCESS, CAPTURE_THREAD,
						   CAPTURE_ACCOUNT };
	struct translator *translator = capture_writer_translator(writer);
	struct rewrite *rewrite = g_new(struct rewrite, 1);

	/*
	 * glibc raises both to the size of the largest blocks that were freed, and malloc_trim()
	 * never shortens a thread's arena. So what a rewrite took would stay for good.
	 */
	mallopt(M_MMAP_THRESHOLD, RETURNED_BYTES);
	mallopt(M_TRIM_THRESHOLD, RETURNED_BYTES);
	*rewrite = (struct rewrite){
		.condensing = { .from_fd = fd,
				.border_ns = border_ns,
				.starts_period = next_fd >= 0 },
		.fd = fd,
		.next_fd = next_fd,
		.done = g_async_queue_new(),
	};
	for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
		rewrite->condensing.counts[kind] =
			capture_writer_count(translator_file(translator), kind);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		rewrite->condensing.in_use[kinds[i]] = translator_find_in_use(translator, kinds[i]);
	translator_hold(translator);
	if (!(rewrite->thread = g_thread_try_new("prof-condense", run, rewrite, NULL)))
		run(rewrite);
	return rewrite;
}

bool rewrite_wait(struct rewrite *rewrite, uint64_t wait_us)
{
	return g_async_queue_timeout_pop(rewrite->done, wait_us) != NULL;
}

bool rewrite_finish(struct rewrite *rewrite, struct capture_writer *writer, uint64_t *border_ns,
		    GError **error)
{
	bool is_done = !rewrite->error;

	if (rewrite->thread)
		g_thread_join(rewrite->thread);
	if (!is_done) {
		g_propagate_error(error, rewrite->error);
		g_clear_pointer(&rewrite->result, capture_writer_free);
	}
	translator_resume(capture_writer_translator(writer), rewrite->result,
			  &rewrite->condensing.result);
	*border_ns = rewrite->condensing.border_ns;
	condensing_clear(&rewrite->condensing);
	g_async_queue_unref(rewrite->done);
	g_free(rewrite);
	malloc_trim(0);
	return is_done;
}
