// Runs two containers, one after the other, whose processes are all numbered 1 and 2 and have no
// mapped user. They must stay apart, through fork and exec.
//
// expect: live-allocs main;...;as_init == 20
// expect: live-allocs main;after_exec == 40
// expect-json: len(processes) == 7
#include "tests/e2e/host.h"

#include <sched.h>

NOINLINE void as_init(void)
{
	LEAK(10, 10);
}
NOINLINE void after_exec(void)
{
	LEAK(20, 10);
}

static int run_container(const char *self)
{
	if (unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET) != 0)
		return SKIP_STATUS;

	pid_t init = fork();

	if (init == 0) {
		CHECK(getpid() == 1);
		as_init();
		reap(launch(self, "inside"));
		CHECK(wait(NULL) < 0 && errno == ECHILD);
		_exit(0);
	}
	reap(init);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		CHECK(getpid() == 2);
		after_exec();
		return 0;
	}
	for (int i = 0, status; i < 2; i++) {
		if (fork() == 0)
			_exit(run_container(argv[0]));
		CHECK(wait(&status) > 0);
		if (status == W_EXITCODE(SKIP_STATUS, 0))
			skip("no PID namespaces here");
		CHECK(status == 0);
	}
	return ok();
}
