// Confines itself and a busy thread to a few system calls, of which none returns from a signal
// handler or sets a timer. Then it works, and changes its mask, its actions and its stack.
//
// expect: cpu main;before_filter >= 100000000
// flags: ends-unseen
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/e2e/burn.h"

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static _Atomic bool is_busy;

static void *busy_thread(void *unused)
{
	for (is_busy = true; is_busy;)
		BURN(1);
	return unused;
}

NOINLINE void before_filter(void)
{
	BURN(200);
}

int main(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(clock_gettime),
		ALLOW(rt_sigprocmask),
		ALLOW(rt_sigaction),
		ALLOW(sigaltstack),
		ALLOW(write),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	sigset_t all;

	start(busy_thread, NULL, 0);
	before_filter();
	while (!is_busy)
		usleep(1000);
	/* Root does not have to call that hook. */
	if ((geteuid() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter))
		skip("seccomp filters are not available");
	BURN(40);
	sigfillset(&all);
	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0 && sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
	CHECK(signal(SIGURG, SIG_IGN) == SIG_DFL && signal(SIGURG, SIG_DFL) == SIG_IGN);
	CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
	BURN(40);
	return (int)syscall(SYS_exit_group, ok());
}
