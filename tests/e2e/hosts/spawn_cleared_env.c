// Starts children with an environment of its own making, as env -i and build tools do,
// which drops LD_PRELOAD and whatever else the profiler put there.
//
// expect: allocs main;after_execve == 15
// expect: allocs main;after_posix_spawn == 25
// expect: allocs main;after_clearenv == 35
#include "tests/e2e/host.h"

#include <spawn.h>

NOINLINE void after_execve(void)
{
	CHURN(15, 64);
}
NOINLINE void after_posix_spawn(void)
{
	CHURN(25, 64);
}
NOINLINE void after_clearenv(void)
{
	CHURN(35, 64);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		CHECK(!getenv("MUST_VANISH"));
		CHECK(argv[1][0] == 'c' || (getenv("ONLY") && !strcmp(getenv("ONLY"), "this")));
		if (argv[1][0] == 'e')
			after_execve();
		if (argv[1][0] == 's')
			after_posix_spawn();
		if (argv[1][0] == 'c')
			after_clearenv();
		return 0;
	}
	char *const bare[] = { "ONLY=this", NULL };
	CHECK(setenv("MUST_VANISH", "1", 1) == 0);
	pid_t pid = fork();
	if (pid == 0)
		_exit(execve(argv[0], (char *[]){ argv[0], "e", NULL }, bare));
	reap(pid);
	CHECK(posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){ argv[0], "s", NULL }, bare) == 0);
	reap(pid);
	CHECK(clearenv() == 0);
	reap(launch(argv[0], "c"));
	return ok();
}
