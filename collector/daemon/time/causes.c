#include "collector/daemon/time/causes.h"

#include "machine_calls.h"

struct known_call {
	int number;
	enum capture_cause_kind kind;
	const char *name;
	bool takes_fd; /* as its first argument */
};

/* clang-format off */
#define CALL(kind, name) { SYS_##name, CAPTURE_CAUSE_##kind, #name, false }
#define ON_FD(kind, name) { SYS_##name, CAPTURE_CAUSE_##kind, #name, true }
static const struct known_call known_calls[] = {
	CALL(FUTEX, futex), CALL(FUTEX, futex_waitv),
	CALL(SLEEP, nanosleep), CALL(SLEEP, clock_nanosleep),
	ON_FD(READ, read), ON_FD(READ, readv), ON_FD(READ, pread64), ON_FD(READ, preadv),
	ON_FD(READ, preadv2), ON_FD(READ, recvfrom), ON_FD(READ, recvmsg), ON_FD(READ, recvmmsg),
	ON_FD(READ, getdents64), CALL(READ, msgrcv), CALL(READ, mq_timedreceive),
	ON_FD(WRITE, write), ON_FD(WRITE, writev), ON_FD(WRITE, pwrite64), ON_FD(WRITE, pwritev),
	ON_FD(WRITE, pwritev2), ON_FD(WRITE, sendto), ON_FD(WRITE, sendmsg), ON_FD(WRITE, sendmmsg),
	ON_FD(WRITE, sendfile), ON_FD(WRITE, fsync), ON_FD(WRITE, fdatasync),
	ON_FD(WRITE, sync_file_range), CALL(WRITE, msync), CALL(WRITE, sync), CALL(WRITE, syncfs),
	CALL(WRITE, msgsnd), CALL(WRITE, mq_timedsend),
	CALL(POLL, poll), CALL(POLL, ppoll), CALL(POLL, select), CALL(POLL, pselect6),
	CALL(POLL, epoll_wait), CALL(POLL, epoll_pwait), CALL(POLL, epoll_pwait2),
	CALL(POLL, io_uring_enter), CALL(POLL, io_getevents), ON_FD(POLL, accept), ON_FD(POLL, accept4),
	CALL(SIGNAL, pause), CALL(SIGNAL, rt_sigsuspend), CALL(SIGNAL, rt_sigtimedwait),
	CALL(CHILD, wait4), CALL(CHILD, waitid), CALL(CHILD, vfork), CALL(CHILD, clone),
	CALL(CHILD, clone3),
	ON_FD(OTHER, connect), ON_FD(OTHER, flock), ON_FD(OTHER, fcntl), ON_FD(OTHER, ioctl),
	ON_FD(OTHER, splice), ON_FD(OTHER, copy_file_range), ON_FD(OTHER, ftruncate),
	ON_FD(OTHER, fallocate), CALL(OTHER, close), CALL(OTHER, open), CALL(OTHER, openat),
	CALL(OTHER, newfstatat), CALL(OTHER, statx), CALL(OTHER, rename), CALL(OTHER, renameat),
	CALL(OTHER, unlink), CALL(OTHER, unlinkat), CALL(OTHER, mkdir), CALL(OTHER, execve),
	CALL(OTHER, mmap), CALL(OTHER, munmap), CALL(OTHER, mremap), CALL(OTHER, mprotect),
	CALL(OTHER, madvise), CALL(OTHER, brk), CALL(OTHER, membarrier), CALL(OTHER, semop),
	CALL(OTHER, semtimedop), CALL(OTHER, getrandom), CALL(OTHER, exit_group),
	CALL(OTHER, restart_syscall),
};
/* clang-format on */

static char *describe_fd(struct sockets *sockets, const struct process *process, uint32_t tid,
			 int fd)
{
	static const char *const streams[] = { " (stdin)", " (stdout)", " (stderr)" };
	static const char anonymous[] = "anon_inode:", socket[] = "socket:[";
	g_autofree char *link =
		g_strdup_printf("/proc/%u/task/%u/fd/%d", process->outer_pid, tid, fd);
	g_autofree char *target = g_file_read_link(link, NULL);

	if (!target || *target == '/')
		return g_steal_pointer(&target);
	if (g_str_has_prefix(target, socket))
		return g_strdup(
			sockets_name(sockets, tid, strtoull(target + strlen(socket), NULL, 10)));
	if (g_str_has_prefix(target, "pipe:"))
		return g_strconcat("a pipe", (size_t)fd < LENGTH(streams) ? streams[fd] : NULL,
				   NULL);
	return g_strdup(target + (g_str_has_prefix(target, anonymous) ? strlen(anonymous) : 0));
}

/* The kernel wakes the word in which a thread has its id, and does so not as a private futex. */
static bool is_join(const struct process *process, const struct task_call *call)
{
	uint32_t operation = (uint32_t)call->arguments[1], value = (uint32_t)call->arguments[2];

	return call->number == SYS_futex && !(operation & FUTEX_PRIVATE_FLAG) && value &&
	       g_hash_table_contains(process->roster->by_tid, GUINT_TO_POINTER(value));
}

static bool has_no_descriptors(const struct task_call *call)
{
	bool is_poll = call->number == SYS_poll || call->number == SYS_ppoll;
	bool is_select = call->number == SYS_select || call->number == SYS_pselect6;

	return (is_poll && !(uint32_t)call->arguments[1]) ||
	       (is_select && !(uint32_t)call->arguments[0]);
}

uint32_t causes_find(struct samples *samples, struct sockets *sockets,
		     const struct process *process, uint32_t tid, const struct task_call *call)
{
	const struct known_call *known = known_calls;

	while (known < known_calls + LENGTH(known_calls) && known->number != call->number)
		known++;
	/* A stop cuts a call short, and then it shows as if it were waiting. */
	if (g_ascii_toupper(task_read_letter(process->outer_pid, tid)) == 'T')
		return samples_cause(samples,
				     (struct capture_cause){ .kind = CAPTURE_CAUSE_STOPPED });
	if (call->number < 0)
		return samples_cause(samples,
				     (struct capture_cause){ .kind = CAPTURE_CAUSE_FAULT });
	/* A 32-bit program numbers its calls in another way. */
	if (!((call->sp | call->pc) >> 32))
		return 0;
	if (known == known_calls + LENGTH(known_calls)) {
		g_autofree char *name = g_strdup_printf("system call %d", (int)call->number);

		return samples_cause(samples, (struct capture_cause){ .call = name });
	}

	g_autofree char *object =
		known->takes_fd ? describe_fd(sockets, process, tid, (int)call->arguments[0]) :
				  NULL;

	return samples_cause(samples,
			     (struct capture_cause){
				     .kind = is_join(process, call)   ? CAPTURE_CAUSE_JOIN :
					     has_no_descriptors(call) ? CAPTURE_CAUSE_SLEEP :
									known->kind,
				     .call = known->name,
				     .object = object,
			     });
}
