/* The end of a process: its own _exit(), and its parent's wait, which sees a kill too. */
#include "agent/ending.h"
#include "agent/spawn.h"
#include "preload/next.h"

HOOK void _exit(int code)
{
	ending_report(code, true);
	NEXT(_exit)(code);
	__builtin_unreachable();
}

HOOK void _Exit(int code) __attribute__((alias("_exit")));

/* `usage` may be NULL. */
static pid_t note_status(pid_t pid, const int *status, const struct rusage *usage)
{
	if (pid > 0)
		spawn_reaped(pid, *status, usage ? cpu_time_of(usage) : (struct cpu_time){ 0 });
	return pid;
}

HOOK pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
	struct rusage unwanted_usage;
	int unwanted;

	status = status ?: &unwanted;
	usage = usage ?: &unwanted_usage;
	return note_status(NEXT(wait4)(pid, status, options, usage), status, usage);
}

HOOK pid_t wait3(int *status, int options, struct rusage *usage)
{
	return wait4(-1, status, options, usage);
}

HOOK pid_t waitpid(pid_t pid, int *status, int options)
{
	int unwanted;

	/* libc's own is just that, which also tells the child's CPU time. */
	if (next_table()->waitpid_is_libcs)
		return wait4(pid, status, options, NULL);
	status = status ?: &unwanted;
	return note_status(next.waitpid(pid, status, options), status, NULL);
}

HOOK pid_t wait(int *status)
{
	return waitpid(-1, status, 0);
}

HOOK int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	int result = NEXT(waitid)(type, id, info, options);

	if (result != 0 || !info)
		return result;
	if (info->si_code == CLD_EXITED)
		note_status(info->si_pid, &(int){ W_EXITCODE(info->si_status, 0) }, NULL);
	else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
		note_status(info->si_pid, &(int){ W_EXITCODE(0, info->si_status) }, NULL);
	return result;
}
