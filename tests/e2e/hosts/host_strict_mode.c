// Children enter seccomp's strict mode in each of the three ways, and go on allocating. It kills
// for nearly every system call, and forbids the cycle counter.
//
// build: cc -O2 -g {src} -o {out} -Wl,-z,now
// expect: allocs main;before == 30
// expect-gap: confined
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

NOINLINE void before(void)
{
	CHURN(10, 8);
}

static long enter(int way)
{
	return way == 0 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0) :
	       way == 1 ? syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0) :
			  syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL);
}

int main(void)
{
	for (int way = 0; way < 3; way++) {
		int status;

		if (fork() == 0) {
			/* The probe of libseccomp, which changes nothing. */
			CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) != 0);
			before();
			if (enter(way) != 0)
				_exit(1);
			CHURN(100000, 8);
			syscall(SYS_exit, 0);
		}
		CHECK(wait(&status) > 0 && WIFEXITED(status));
		if (status)
			skip("strict mode is not available");
	}
	return ok();
}
