#include "collector/sampling/perf_grant.h"

#include <glib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "protocol/sys.h"

int64_t perf_setting(const char *name, int64_t otherwise)
{
	g_autofree char *path = g_strconcat("/proc/sys/kernel/perf_event_", name, NULL);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10) :
							      otherwise;
}

/* A filter may kill for the call, so a child makes it. Any kernel answers this one with EFAULT. */
static void *try_under_filter(G_GNUC_UNUSED void *unused)
{
	int status = 0;
	long child = prctl(PR_GET_SECCOMP) > 0 ? sys(clone, 0) : -1;

	if (child == 0) {
		sys(prctl, PR_SET_DUMPABLE, 0);

		long result = sys(perf_event_open, NULL, 0, -1, -1, 0);

		sys(exit_group, result != -EFAULT && result != -EACCES);
	}
	if (child > 0)
		sys_retry(wait4, child, &status, __WCLONE, NULL);
	return GINT_TO_POINTER(status != 0);
}

bool perf_is_filtered_out(void)
{
	static GOnce once = G_ONCE_INIT;

	return g_once(&once, try_under_filter, NULL);
}

enum perf_refusal perf_judge(int error, bool is_hardware)
{
	if (error == EACCES || error == EPERM)
		return perf_setting("paranoid", 2) > 2 ? PERF_PARANOID : PERF_DENIED;
	if (error == ENOSYS)
		return PERF_NO_SYSCALL;
	if (is_hardware && (error == ENOENT || error == EOPNOTSUPP || error == ENODEV))
		return PERF_NO_COUNTER;
	return PERF_FAILED;
}

char *perf_grant_explain(const struct perf_grant *grant)
{
	static const char *const reasons[] = {
		[PERF_GRANTED] = "",
		[PERF_PARANOID] = "kernel.perf_event_paranoid denies this user perf events",
		[PERF_SECCOMP] = "a seccomp filter denies perf events, as in most containers",
		[PERF_DENIED] = "perf events on this process are denied",
		[PERF_NO_SYSCALL] = "this kernel has no perf events",
		[PERF_NO_COUNTER] = "this processor or virtual machine has no such counter",
		[PERF_LOCKED_MEMORY] = "ulimit -l leaves no room for perf's buffers",
	};

	return grant->refusal == PERF_FAILED ?
		       g_strconcat("perf events cannot be opened: ", g_strerror(grant->error),
				   NULL) :
		       g_strdup(reasons[grant->refusal]);
}
