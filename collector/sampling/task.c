#include "collector/sampling/task.h"

#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "protocol/sys.h"

/* Returns the size, or -errno. These are read thousands of times a second, so nothing is allocated.
 */
static long read_file(uint32_t pid, uint32_t tid, const char *name, char *text, size_t capacity)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", pid, tid, name);

	int fd = sys_open(path, O_RDONLY);
	long size = fd < 0 ? fd : sys(read, fd, text, capacity - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = 0;
	return size;
}

GArray *task_list(uint32_t pid)
{
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		g_array_append_vals(tids, &(uint32_t){ (uint32_t)strtoul(name, NULL, 10) }, 1);
	return tids;
}

bool task_read_times(uint32_t pid, uint32_t tid, struct task_times *times)
{
	char text[80], *next = text;

	if (read_file(pid, tid, "schedstat", text, sizeof(text)) <= 0)
		return false;
	times->running_ns = strtoull(next, &next, 10);
	times->runnable_ns = strtoull(next, &next, 10);
	times->turns = strtoull(next, &next, 10);
	return true;
}

const char *task_stat_fields(const char *stat)
{
	const char *name_end = strrchr(stat, ')');

	return name_end && name_end[1] ? name_end + 2 : "";
}

char task_read_letter(uint32_t pid, uint32_t tid)
{
	char text[64];

	read_file(pid, tid, "stat", text, sizeof(text));
	return *task_stat_fields(text);
}

bool task_is_dying(uint32_t pid, uint32_t tid)
{
	/* Fields are counted from the one after the name. */
	enum { FLAGS = 6, PENDING = 28, FLAG_EXITING = 0x4, FLAG_SIGNALED = 0x400 };
	char text[1024];

	read_file(pid, tid, "stat", text, sizeof(text));

	g_auto(GStrv) fields = g_strsplit(task_stat_fields(text), " ", -1);

	return g_strv_length(fields) <= PENDING ||
	       strtoull(fields[FLAGS], NULL, 10) & (FLAG_EXITING | FLAG_SIGNALED) ||
	       strtoull(fields[PENDING], NULL, 10) & 1u << (SIGKILL - 1);
}

enum task_state task_read_call(uint32_t pid, uint32_t tid, struct task_call *call)
{
	char text[256], *next = text;
	long size = read_file(pid, tid, "syscall", text, sizeof(text));

	if (size <= 0) {
		char letter = task_read_letter(pid, tid);

		return letter == 'R'	    ? TASK_RUNNING :
		       strchr("ZX", letter) ? TASK_GONE :
					      TASK_HIDDEN;
	}
	if (text[0] == 'r')
		return TASK_RUNNING;
	*call = (struct task_call){ .number = strtoll(next, &next, 10) };
	for (size_t i = 0; call->number >= 0 && i < LENGTH(call->arguments); i++)
		call->arguments[i] = strtoull(next, &next, 16);
	call->sp = strtoull(next, &next, 16);
	call->pc = strtoull(next, &next, 16);
	/* A zombie has no registers, and neither has a worker that the kernel runs for io_uring. */
	return call->pc ? TASK_ASLEEP : TASK_GONE;
}

uint64_t task_read_sleeps(uint32_t pid, uint32_t tid)
{
	static const char label[] = "\nvoluntary_ctxt_switches:";
	char text[8192];
	const char *found =
		read_file(pid, tid, "status", text, sizeof(text)) > 0 ? strstr(text, label) : NULL;

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

void task_read_name(uint32_t pid, uint32_t tid, char *name, size_t size)
{
	char text[64];
	long length = read_file(pid, tid, "comm", text, sizeof(text));

	text[MAX(length - 1, 0)] = 0;
	g_strlcpy(name, text, size);
}

size_t task_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	ssize_t got = process_vm_readv((pid_t)tid, &(struct iovec){ bytes, size }, 1,
				       &(struct iovec){ (void *)address, size }, 1, 0);

	return (size_t)MAX(got, 0);
}
