/* deny_perf eperm|enosys|kill COMMAND...: refuses perf_event_open as a container runtime does. */
#include "tests/e2e/host.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static uint32_t refusal_named(const char *name)
{
	if (!strcmp(name, "eperm"))
		return SECCOMP_RET_ERRNO | EPERM;
	if (!strcmp(name, "enosys"))
		return SECCOMP_RET_ERRNO | ENOSYS;
	CHECK(!strcmp(name, "kill"));
	return SECCOMP_RET_KILL_PROCESS;
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);

	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, refusal_named(argv[1])),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		skip("seccomp filters are not available");
	execvp(argv[2], argv + 2);
	perror(argv[2]);
	return 127;
}
