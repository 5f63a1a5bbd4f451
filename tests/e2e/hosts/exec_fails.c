// Fails to exec in every way that it can. Each error must be the kernel's, and the program's
// blocks must stay its own, to be freed.
//
// expect: allocs main;before == 1
// expect: live-allocs before == 0
// expect: allocs main;after == 30
// expect-json: processes.0.totals.allocs >= 31
#include "tests/e2e/host.h"

#include <spawn.h>

NOINLINE void *before(void)
{
	return ALLOC(100);
}
NOINLINE void after(void)
{
	CHURN(30, 10);
}

int main(int argc, char **argv)
{
	static char too_long[256 * KIB];
	void *block = before();
	int fd = creat("garbage", 0755);
	pid_t pid;

	memset(too_long, 'x', sizeof(too_long) - 1);
	CHECK(argc == 1 && write(fd, "\177ELF?", 5) == 5 && close(fd) == 0);
	CHECK(close(creat("plain", 0644)) == 0);
	CHECK(execv("absent", argv) < 0 && errno == ENOENT);
	CHECK(execvp("no-such-command-anywhere", argv) < 0 && (errno == ENOENT || errno == EACCES));
	CHECK(execv("plain", argv) < 0 && errno == EACCES);
	CHECK(execv(".", argv) < 0 && errno == EACCES);
	CHECK(execv("plain/below", argv) < 0 && errno == ENOTDIR);
	CHECK(execv("garbage", argv) < 0 && errno == ENOEXEC);
	CHECK(execl(argv[0], argv[0], too_long, (char *)NULL) < 0 && errno == E2BIG);
	CHECK(fexecve(999, argv, environ) < 0 && errno == EBADF);
	CHECK(posix_spawn(&pid, "absent", NULL, NULL, argv, environ) == ENOENT);
	CHECK(posix_spawn(&pid, "garbage", NULL, NULL, argv, environ) == ENOEXEC);
	after();
	free(block);
	return ok();
}
