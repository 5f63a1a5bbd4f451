// A thread crashes inside free(). Its handler, on a small stack of its own, takes a backtrace and
// starts a reporter by a direct system call, waits for that, and dies of the same signal.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: allocs crashes == 1000
// expect: allocs main;reporter == 5
// expect-json: exit.signal == 11
#include "tests/e2e/host.h"

#include <execinfo.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

static char *program;

static void on_crash(int number)
{
	void *frames[32];
	pid_t child;

	CHECK(backtrace(frames, 32) > 3);
	if (!(child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))) {
		close_range(3, ~0u, 0);
		execl(program, program, "report", (char *)NULL);
	}
	reap(child);
	ok();
	raise(number);
}

NOINLINE void *crashes(void *unused)
{
	size_t size = getauxval(AT_MINSIGSTKSZ) + 8 * KIB;

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = guarded_stack(size), .ss_size = size }, NULL));
	LEAK(1000, 24);
	free(opaque(guarded_stack(1)) - 4096 + 16);
	return unused;
}

NOINLINE void reporter(void)
{
	CHURN(5, 24);
}

int main(int argc, char **argv)
{
	struct sigaction crash = { .sa_handler = on_crash, .sa_flags = SA_ONSTACK | SA_RESETHAND };
	void *frame;

	if (argc > 1) {
		reporter();
		return 0;
	}
	program = argv[0];
	backtrace(&frame, 1);
	CHECK(!sigaction(SIGSEGV, &crash, NULL));
	start(crashes, NULL, 0);
	for (;;)
		CHURN(1000, 40);
}
