#include "collector/daemon/serving/retention.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "collector/base/files.h"
#include "collector/base/order.h"
#include "collector/base/units.h"
#include "collector/daemon/serving/log.h"

/* NAME.PID.prof, perhaps with more numbers or a time behind the pid. */
#define NAME_PATTERN "^[\\w+.-]+\\.[0-9]+([.-][0-9][0-9TZ.-]*)?\\.prof$"
/* This much of the disk is left to others, or that share of a small one. */
#define RESERVE_BYTES (UINT64_C(256) << 20)
#define RESERVE_SHARE 50

struct stored {
	char *path;
	uint64_t size, mtime_ns;
};

static void stored_clear(void *data)
{
	g_free(((struct stored *)data)->path);
}

static int compare_ages(const void *left, const void *right)
{
	const struct stored *a = left, *b = right;

	return ORDER(a->mtime_ns, b->mtime_ns) ?: strcmp(a->path, b->path);
}

/* Oldest first. */
static GArray *list_captures(const char *folder_path, uint64_t *total_bytes)
{
	g_autoptr(GRegex) pattern = g_regex_new(NAME_PATTERN, G_REGEX_RAW, 0, NULL);
	g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
	GArray *captures = g_array_new(FALSE, FALSE, sizeof(struct stored));

	g_array_set_clear_func(captures, stored_clear);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *path = g_build_filename(folder_path, name, NULL);
		struct stat status;

		if (!g_regex_match(pattern, name, 0, NULL) || lstat(path, &status) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;

		struct stored stored = { g_steal_pointer(&path), (uint64_t)status.st_size,
					 files_mtime_ns(&status) };

		g_array_append_val(captures, stored);
		*total_bytes += stored.size;
	}
	g_array_sort(captures, compare_ages);
	return captures;
}

/* An empty one may have been made this instant, and not be locked yet. */
static bool is_finished(const struct stored *stored)
{
	int fd = stored->size ? files_open_regular(stored->path, &(struct stat){ 0 }) : -1;

	if (fd < 0)
		return false;

	bool is_free = flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;

	close(fd);
	return is_free;
}

void retention_enforce(const char *folder, uint64_t limit_bytes,
		       gboolean (*is_spared)(const char *path, void *data), void *data)
{
	uint64_t total_bytes = 0;
	g_autoptr(GArray) list = list_captures(folder, &total_bytes);
	const struct stored *captures = (const struct stored *)list->data;
	guint count = total_bytes > limit_bytes ? list->len : 0;

	while (count && !is_finished(&captures[--count]))
		;
	for (guint i = 0; i < count && total_bytes > limit_bytes; i++) {
		if (!is_finished(&captures[i]) || is_spared(captures[i].path, data))
			continue;
		if (unlink(captures[i].path) != 0) {
			log_refusal("cannot remove %s: %s", captures[i].path, g_strerror(errno));
			continue;
		}
		total_bytes -= captures[i].size;
		log_info("removed %s, to stay within %s", captures[i].path,
			 units_bytes((int64_t)limit_bytes).text);
	}
}

gboolean retention_disk_is_nearly_full(const char *folder)
{
	struct statvfs disk;

	return statvfs(folder, &disk) == 0 &&
	       disk.f_bavail * disk.f_frsize <
		       MIN(RESERVE_BYTES, disk.f_blocks * disk.f_frsize / RESERVE_SHARE);
}
