#include "collector/daemon/code/jit_finder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "collector/daemon/processes/procfs.h"
#include "collector/sampling/maps.h"

static char *in_proc(uint32_t pid, const char *name)
{
	return g_strdup_printf("/proc/%u/%s", pid, name);
}

/* 0 if unknown. */
static uint64_t read_start_ns(uint32_t pid)
{
	uint64_t now_ns = jit_now_ns(), age_ns = procfs_read_age_ns(pid);

	return now_ns - MIN(age_ns, now_ns);
}

void jit_finder_init(struct jit_finder *finder, uint32_t pid, uint64_t earliest_ns)
{
	g_autofree char *folder = in_proc(pid, ""), *root = in_proc(pid, "root");
	uint64_t start_ns = read_start_ns(pid);
	struct stat status;

	*finder = (struct jit_finder){
		.pid = pid,
		.inner_pid = procfs_innermost_id(pid) ?: pid,
		.owner = stat(folder, &status) == 0 ? status.st_uid : geteuid(),
		.start_ns = MAX(start_ns, earliest_ns),
		.root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC),
	};
	/* It has ended, or is not ours to look into. In our PID namespace it has our files too. */
	if (finder->root_fd < 0 && pid && finder->inner_pid == pid)
		finder->root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void jit_finder_deinit(struct jit_finder *finder)
{
	if (finder->root_fd >= 0)
		close(finder->root_fd);
	g_free(finder->dump_path);
}

static char *dump_name(const struct jit_finder *finder)
{
	return g_strdup_printf("/jit-%u.dump", finder->inner_pid);
}

/* A fork child has its parent's mapped too. */
void jit_finder_note_dump(struct jit_finder *finder, const char *path)
{
	g_autofree char *name = dump_name(finder);

	if (*path != '/' || !g_str_has_suffix(path, name))
		return;
	g_free(finder->dump_path);
	finder->dump_path = g_strdup(path);
}

static void note_mapping(void *finder, const struct maps_line *line)
{
	jit_finder_note_dump(finder, line->name);
}

/* Runtimes map their dump so that it can be found. Reading the list holds up the process's mmap. */
static void scan_mappings(struct jit_finder *finder)
{
	uint64_t now_ns = jit_now_ns();

	if (now_ns < finder->scan_at_ns)
		return;
	finder->scan_at_ns = now_ns + (now_ns - finder->start_ns);
	maps_visit(finder->pid, note_mapping, finder);
}

/* A link could pass off any file of the owner's. Root may have made it before changing user. */
static bool is_trusted(const struct jit_finder *finder, const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_nlink == 1 &&
	       (status->st_uid == finder->owner || status->st_uid == geteuid() || !status->st_uid);
}

/* It looks first, since opening a device or a FIFO has effects of its own. */
static int open_trusted(const struct jit_finder *finder, int folder_fd, const char *path)
{
	struct stat status;

	if (fstatat(folder_fd, path, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    !is_trusted(finder, &status))
		return -1;

	int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 || (fstat(fd, &status) == 0 && is_trusted(finder, &status)))
		return fd;
	close(fd);
	return -1;
}

static int open_dump(struct jit_finder *finder)
{
	if (!finder->dump_path)
		scan_mappings(finder);
	if (finder->dump_path) {
		/* The kernel leaves in the path a root that chroot has set. */
		int fd = open_trusted(finder, finder->root_fd, finder->dump_path + 1);

		return fd >= 0 ? fd : open_trusted(finder, AT_FDCWD, finder->dump_path);
	}

	/* It may have ended before its mappings were seen. Python and V8 use these folders. */
	g_autofree char *name = dump_name(finder);
	g_autofree char *in_tmp = g_strconcat("tmp", name, NULL);
	int fd = open_trusted(finder, finder->root_fd, in_tmp);

	return fd >= 0 || finder->inner_pid != finder->pid ?
		       fd :
		       open_trusted(finder, AT_FDCWD, name + 1);
}

int jit_finder_open(struct jit_finder *finder, enum jit_file_kind kind)
{
	if (kind == JIT_FILE_DUMP)
		return open_dump(finder);

	g_autofree char *path = g_strdup_printf("tmp/perf-%u.map", finder->inner_pid);

	return open_trusted(finder, finder->root_fd, path);
}
