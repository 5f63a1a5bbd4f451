// A thread with a small stack starts programs in each way, with an environment whose array alone is
// larger than that stack. Its vfork children must leave no memory behind in it.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: allocs child_works == 15
#include "tests/e2e/host.h"

#include <spawn.h>

enum { VARIABLES = 20000, VFORKS = 12 };

static char *environment[VARIABLES + 1], *arguments[] = { NULL, "child", NULL };

static NOINLINE int child_works(void)
{
	size_t count = 0;

	while (environ[count])
		count++;
	CHURN(1, 10);
	return count != VARIABLES;
}

static long private_kib(void)
{
	static char text[8192];
	int fd = open("/proc/self/status", O_RDONLY);

	CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
	return atol(strstr(text, "VmData:") + strlen("VmData:"));
}

static NOINLINE void by_vfork(void)
{
	pid_t pid = vfork();

	if (pid == 0) {
		execve(arguments[0], arguments, environment);
		_exit(127);
	}
	reap(pid);
}

static void *spawn_all(void *unused)
{
	pid_t pid;

	CHECK(posix_spawn(&pid, arguments[0], NULL, NULL, arguments, environment) == 0);
	reap(pid);
	if ((pid = fork()) == 0)
		_exit(execve(arguments[0], arguments, environment));
	reap(pid);
	by_vfork();

	long before = private_kib();

	for (int i = 0; i < VFORKS; i++)
		by_vfork();
	CHECK(private_kib() - before < (long)(sizeof environment / KIB));
	return unused;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return child_works();
	arguments[0] = argv[0];
	for (int i = 0; i < VARIABLES; i++)
		CHECK(asprintf(&environment[i], "V%d=", i) > 0);
	join(start(spawn_all, NULL, 32 * KIB));
	return ok();
}
