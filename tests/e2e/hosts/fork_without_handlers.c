// Makes children by _Fork, clone and the bare system call, none of which runs fork handlers. Each
// starts with a copy of its parent's place in the ring.
//
// expect: allocs main;in_parent == 4000
// expect: live-allocs by_underscore_fork == 100
// expect: live-allocs by_system_call == 200
// expect: live-allocs by_clone == 300
// expect-json: len(processes) == 4
// expect-json: processes.1.totals.allocs == 100
// expect-json: processes.2.totals.allocs == 200
// expect-json: processes.3.totals.allocs == 300
#include "tests/e2e/host.h"

#include <sched.h>
#include <sys/syscall.h>

NOINLINE void in_parent(void)
{
	CHURN(1000, 10);
}
NOINLINE int by_underscore_fork(void)
{
	LEAK(100, 10);
	return 0;
}
NOINLINE int by_system_call(void)
{
	LEAK(200, 10);
	return 0;
}
NOINLINE int by_clone(void *unused)
{
	LEAK(300, 10);
	return unused != NULL;
}

int main(void)
{
	in_parent();
	pid_t pid = _Fork();
	if (pid == 0)
		_exit(by_underscore_fork());
	in_parent();
	reap(pid);

	pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (pid == 0)
		_exit(by_system_call());
	in_parent();
	reap(pid);

	pid = clone(by_clone, guarded_stack(64 * KIB) + 64 * KIB, SIGCHLD, NULL);
	in_parent();
	reap(pid);
	return ok();
}
