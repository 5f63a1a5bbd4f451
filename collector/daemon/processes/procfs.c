#include "collector/daemon/processes/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "collector/base/files.h"
#include "collector/sampling/task.h"
#include "protocol/sys.h"

/* Linux 6.15's struct pidfd_info, which older headers lack. */
struct pidfd_facts {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t wait_status;
};
#define PIDFD_GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define PIDFD_FACT_EXIT 8

/* The low bits of the id of a process's clock. The first two are sampled at each tick. */
enum cpu_clock { CPU_CLOCK_TICKS, CPU_CLOCK_USER_TICKS, CPU_CLOCK_EXACT };

/* In /proc/PID/stat, counted from the field after the name. */
enum {
	STAT_STATE = 0,
	STAT_FLAGS = 6,
	STAT_MINOR_FAULTS = 7,
	STAT_START_TIME = 19,
	STAT_EXIT_CODE = 49
};
/* The kernel's PF_FORKNOEXEC. */
#define FLAG_FORKED 0x40

/* Out of line, or gcc 12 takes the result for a pointer to `text` itself. */
static __attribute__((noinline)) char *read_file(uint32_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

/* What follows `label` in a status file, or an empty string. */
static const char *field(const char *status, const char *label)
{
	const char *found = status ? strstr(status, label) : NULL;

	return found ? found + strlen(label) : "";
}

struct procfs_status procfs_read_status(uint32_t pid)
{
	g_autofree char *status = read_file(pid, "status");

	if (!status)
		return (struct procfs_status){ .has_ended =
						       kill((pid_t)pid, 0) != 0 && errno == ESRCH };
	return (struct procfs_status){
		/* The first thread may end before the others. */
		.has_ended = *field(status, "\nState:\t") == 'Z' &&
			     g_ascii_strtoull(field(status, "\nThreads:"), NULL, 10) <= 1,
		.peak_rss_bytes = g_ascii_strtoull(field(status, "\nVmHWM:"), NULL, 10) << 10,
	};
}

struct procfs_identity procfs_read_identity(uint32_t id)
{
	g_autofree char *status = read_file(id, "status");

	return (struct procfs_identity){
		(uint32_t)g_ascii_strtoull(field(status, "\nTgid:"), NULL, 10),
		(uint32_t)g_ascii_strtoull(field(status, "\nPPid:"), NULL, 10),
		(uint32_t)g_ascii_strtoull(field(status, "\nUid:"), NULL, 10),
	};
}

bool procfs_has_name(uint32_t pid, const char *name)
{
	g_autofree char *found = read_file(pid, "comm");

	return found && g_str_equal(g_strchomp(found), name);
}

uint32_t procfs_pid_of_pidfd(uint32_t holder, int pidfd)
{
	g_autofree char *name = g_strdup_printf("fdinfo/%d", pidfd);
	g_autofree char *facts = read_file(holder, name);
	int64_t pid = g_ascii_strtoll(field(facts, "\nPid:"), NULL, 10);

	return (uint32_t)MAX(pid, 0);
}

struct procfs_resident procfs_read_resident(uint32_t pid)
{
	g_autofree char *text = read_file(pid, "statm");
	char *next = text ? strchr(text, ' ') : NULL;
	struct procfs_resident resident = { 0 };

	if (next) {
		resident.bytes = g_ascii_strtoull(next, &next, 10) * MACHINE_PAGE_SIZE;
		resident.file_bytes = g_ascii_strtoull(next, NULL, 10) * MACHINE_PAGE_SIZE;
	}
	return resident;
}

uint32_t procfs_find_live_thread(uint32_t pid)
{
	g_autoptr(GArray) tids = task_list(pid);

	for (guint i = 0; i < tids->len; i++)
		if (procfs_read_resident(g_array_index(tids, uint32_t, i)).bytes)
			return g_array_index(tids, uint32_t, i);
	return 0;
}

static uint64_t read_cpu_clock(uint32_t pid, enum cpu_clock which)
{
	struct timespec time = { 0 };

	clock_gettime((clockid_t)(~pid << 3 | which), &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Split as for getrusage(). /proc/PID/stat has the same, but only to 10 ms. */
struct cpu_time procfs_read_cpu_time(uint32_t pid, int pidfd)
{
	uint64_t user_ticks = read_cpu_clock(pid, CPU_CLOCK_USER_TICKS);
	uint64_t ticks = read_cpu_clock(pid, CPU_CLOCK_TICKS);
	uint64_t exact_ns = read_cpu_clock(pid, CPU_CLOCK_EXACT);
	uint64_t user_ns = ticks > user_ticks ?
				   (uint64_t)((unsigned __int128)exact_ns * user_ticks / ticks) :
				   exact_ns;

	if (pidfd >= 0 && sys(pidfd_send_signal, pidfd, 0, NULL, 0) == -ESRCH)
		return (struct cpu_time){ 0 };
	return (struct cpu_time){ user_ns, exact_ns - user_ns };
}

GBytes *procfs_read_command(uint32_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/cmdline", pid);
	g_autofree char *arguments = NULL;
	size_t size = 0;

	g_file_get_contents(path, &arguments, &size, NULL);
	if (!size || !procfs_has_name(pid, name))
		return NULL;
	size = MIN(size, WIRE_COMMAND_MAX);
	arguments[size - 1] = 0;
	return g_bytes_new(arguments, size);
}

uint32_t procfs_innermost_id(uint32_t id)
{
	g_autofree char *status = read_file(id, "status");
	char *next = (char *)field(status, "\nNSpid:");
	uint32_t inner = 0;

	while (*next == '\t')
		inner = (uint32_t)g_ascii_strtoull(next + 1, &next, 10);
	return inner;
}

uint32_t procfs_find_child(uint32_t parent, uint32_t inner_pid)
{
	g_autoptr(GArray) tids = task_list(parent);

	for (guint i = 0; i < tids->len; i++) {
		g_autofree char *name =
			g_strdup_printf("task/%u/children", g_array_index(tids, uint32_t, i));
		g_autofree char *children = read_file(parent, name);
		char *next = children;

		for (uint32_t child; next && (child = (uint32_t)g_ascii_strtoull(next, &next, 10));)
			if (procfs_innermost_id(child) == inner_pid)
				return child;
	}
	return 0;
}

static char **read_stat_fields(uint32_t pid)
{
	g_autofree char *text = read_file(pid, "stat");

	return g_strsplit(task_stat_fields(text ?: ""), " ", -1);
}

bool procfs_is_fork(uint32_t pid)
{
	g_auto(GStrv) fields = read_stat_fields(pid);

	return g_strv_length(fields) > STAT_FLAGS &&
	       g_ascii_strtoull(fields[STAT_FLAGS], NULL, 10) & FLAG_FORKED;
}

bool procfs_is_past_stop(uint32_t pid)
{
	g_autofree char *status = read_file(procfs_find_live_thread(pid) ?: pid, "status");

	return !strchr("Tt", *field(status, "\nState:\t"));
}

uint64_t procfs_read_faults(uint32_t pid)
{
	g_auto(GStrv) fields = read_stat_fields(pid);

	return g_strv_length(fields) > STAT_MINOR_FAULTS ?
		       g_ascii_strtoull(fields[STAT_MINOR_FAULTS], NULL, 10) :
		       0;
}

/* The kernel counts from boot, with the time that the machine was asleep. */
uint64_t procfs_read_age_ns(uint32_t pid)
{
	g_auto(GStrv) fields = read_stat_fields(pid);
	struct timespec up;

	if (g_strv_length(fields) <= STAT_START_TIME || clock_gettime(CLOCK_BOOTTIME, &up) != 0)
		return UINT64_MAX;
	return (uint64_t)up.tv_sec * 1000000000 + (uint64_t)up.tv_nsec -
	       g_ascii_strtoull(fields[STAT_START_TIME], NULL, 10) *
		       (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

/*
 * Zero is also the status that a reader without the right to trace the process gets; the link needs
 * the same right. Before Linux 5.17, it may be that of a first thread which ended before the rest.
 */
static bool can_trust_zero_status(uint32_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/exe", pid);
	struct utsname system;

	return readlink(link, &(char){ 0 }, 1) < 0 && errno == ENOENT && uname(&system) == 0 &&
	       strverscmp(system.release, "5.17") >= 0;
}

static bool read_zombie_status(uint32_t pid, int *wait_status)
{
	/* First, since a process that is gone has no link either. */
	bool trusts_zero = can_trust_zero_status(pid);
	g_auto(GStrv) fields = read_stat_fields(pid);

	if (g_strv_length(fields) <= STAT_EXIT_CODE || !strchr("ZX", *fields[STAT_STATE]))
		return false;
	*wait_status = (int)g_ascii_strtoll(fields[STAT_EXIT_CODE], NULL, 10);
	return *wait_status || trusts_zero;
}

static bool read_reaped_status(int pidfd, int *wait_status)
{
	struct pidfd_facts facts = { .mask = PIDFD_FACT_EXIT };

	if (ioctl(pidfd, PIDFD_GET_FACTS, &facts) != 0 || !(facts.mask & PIDFD_FACT_EXIT))
		return false;
	*wait_status = facts.wait_status;
	return true;
}

bool procfs_read_wait_status(uint32_t pid, int pidfd, int *wait_status)
{
	/* The first answers until the parent's wait is over, and the second after. Both may miss
	 * while it ends. */
	for (int attempt = 0; attempt < 2; attempt++)
		if (read_zombie_status(pid, wait_status) || read_reaped_status(pidfd, wait_status))
			return true;
	return false;
}

static int open_regular(const char *path)
{
	return files_open_regular(path, &(struct stat){ 0 });
}

/* The number in a path such as /proc/self/fd/3, by which programs load a memfd; or NULL. */
static const char *descriptor_in(const char *path)
{
	static const char *const folders[] = { "/proc/self/fd/", "/proc/thread-self/fd/",
					       "/dev/fd/" };

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
		if (g_str_has_prefix(path, folders[i]))
			return path + strlen(folders[i]);
	return NULL;
}

int procfs_open_as(uint32_t pid, const char *path)
{
	if (*path != '/')
		return -1;

	const char *descriptor = descriptor_in(path);
	g_autofree char *rooted = descriptor ? g_strdup_printf("/proc/%u/fd/%s", pid, descriptor) :
					       g_strdup_printf("/proc/%u/root%s", pid, path);
	int fd = pid ? open_regular(rooted) : -1;

	return fd >= 0 || descriptor ? fd : open_regular(path);
}

static int open_deleted_in(uint32_t pid, const char *name, const char *ending,
			   bool (*is_wanted)(int fd, const void *data), const void *data)
{
	g_autofree char *folder = g_strdup_printf("/proc/%u/%s", pid, name);
	g_autoptr(GDir) links = g_dir_open(folder, 0, NULL);

	for (const char *entry; links && (entry = g_dir_read_name(links));) {
		g_autofree char *link = g_build_filename(folder, entry, NULL);
		g_autofree char *target = g_file_read_link(link, NULL);
		int fd = target && g_str_has_suffix(target, ending) ? open_regular(link) : -1;

		if (fd >= 0 && is_wanted(fd, data))
			return fd;
		if (fd >= 0)
			close(fd);
	}
	return -1;
}

int procfs_open_deleted(uint32_t pid, const char *path, bool (*is_wanted)(int fd, const void *data),
			const void *data)
{
	g_autofree char *ending = g_strconcat(descriptor_in(path) ? "" : path, " (deleted)", NULL);
	int fd = open_deleted_in(pid, "map_files", ending, is_wanted, data);

	return fd >= 0 ? fd : open_deleted_in(pid, "fd", ending, is_wanted, data);
}
