// As an emulator does, has every system call from outside libc turned into a signal. Its handler
// must see the one call that it makes so, and none of the profiler's.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: allocs main;before == 10
// expect-gap: confined
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <sys/prctl.h>

static volatile sig_atomic_t diverted;
static volatile char selector = SYSCALL_DISPATCH_FILTER_BLOCK;

static void count(int number)
{
	(void)number;
	diverted++;
}

static NOINLINE void before(void)
{
	CHURN(10, 10);
}

int main(void)
{
	struct dl_find_object libc;
	struct timespec used;

	before();
	signal(SIGSYS, count);
	CHECK(_dl_find_object(dlsym(RTLD_DEFAULT, "getppid"), &libc) == 0);
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, libc.dlfo_map_start,
		  (char *)libc.dlfo_map_end - (char *)libc.dlfo_map_start, &selector))
		skip("syscall user dispatch is not available");
	CHURN(500000, 100);
	CHECK(diverted == 0);
	/* The vDSO has to ask the kernel for this clock. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	CHECK(diverted == 1);
	return ok();
}
