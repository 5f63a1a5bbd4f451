// Tests of system calls pass wild pointers to exec, and expect the kernel's EFAULT.
// expect: allocs main == 1
#include "tests/e2e/host.h"

#include <spawn.h>

int main(int argc, char **argv)
{
	char *wild = guarded_stack(1) - 1, *with_wild[] = { argv[0], wild, NULL };
	pid_t pid;

	CHECK(argc == 1);
	CHECK(execve(wild, argv, environ) == -1 && errno == EFAULT);
	CHECK(execve(argv[0], (char **)(wild - 7), environ) == -1 && errno == EFAULT);
	CHECK(execve(argv[0], with_wild, environ) == -1 && errno == EFAULT);
	CHECK(execve(argv[0], argv, (char **)(wild - 7)) == -1 && errno == EFAULT);
	CHECK(execve(argv[0], argv, with_wild) == -1 && errno == EFAULT);
	CHECK(posix_spawn(&pid, wild, NULL, NULL, argv, environ) == EFAULT);
	CHURN(1, 10);
	return ok();
}
