// Children of clone() share their parent's memory and thread-local variables, but unlike those of
// vfork() they run beside it. They call exec or _exit while it allocates.
//
// build: cc -O2 -g {src} -o {out} -Wl,-z,now
// expect: allocs child_works == 5
// expect: live-allocs parent_works == 0
// expect: allocs at_the_end == 1000
// expect-json: len(processes) == 51
#include "tests/e2e/host.h"

#include <sched.h>

enum { CHILDREN = 50, STACK_SIZE = 64 * KIB };

static int in_clone(void *path)
{
	if (path)
		execl(path, path, "child", (char *)NULL);
	_exit(path != NULL);
}

static NOINLINE int child_works(void)
{
	CHURN(1, 10);
	return 0;
}

static NOINLINE void parent_works(void)
{
	CHURN(500, 24);
}

static NOINLINE void at_the_end(void)
{
	CHURN(1000, 24);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return child_works();

	char *stack = guarded_stack(STACK_SIZE) + STACK_SIZE;

	for (int i = 0, status; i < CHILDREN; i++) {
		pid_t pid = clone(in_clone, stack, CLONE_VM | SIGCHLD, i % 10 ? NULL : argv[0]);

		CHECK(pid > 0);
		do
			parent_works();
		while (waitpid(pid, &status, WNOHANG) != pid);
		CHECK(status == 0);
	}
	at_the_end();
	return ok();
}
