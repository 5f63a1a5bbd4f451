// Its vfork children call _exit in the parent's own memory, which must not end the parent's record.
//
// expect: live-allocs main;between == 200
#include "tests/e2e/host.h"

NOINLINE void between(void)
{
	LEAK(10, 10);
}

NOINLINE pid_t vfork_exit(void)
{
	pid_t pid = vfork();

	if (pid == 0)
		_exit(9);
	return pid;
}

int main(void)
{
	for (int i = 0, status; i < 20; i++) {
		CHECK(waitpid(vfork_exit(), &status, 0) > 0 && status == W_EXITCODE(9, 0));
		between();
	}
	return ok();
}
