// Starts itself through vfork, posix_spawn, system and popen. None of them runs fork
// handlers, three exec from inside libc, and a vfork child shares its parent's memory.
//
// expect: allocs main;by_vfork == 11
// expect: allocs main;by_posix_spawn == 22
// expect: allocs main;by_system == 33
// expect: allocs main;by_popen == 44
// expect: allocs main;parent_between == 500
// expect: live-allocs parent_between == 0
// expect-json: len(processes) >= 5
#include "tests/e2e/host.h"

#include <spawn.h>

NOINLINE void by_vfork(void)
{
	CHURN(11, 10);
}
NOINLINE void by_posix_spawn(void)
{
	CHURN(22, 10);
}
NOINLINE void by_system(void)
{
	CHURN(33, 10);
}
NOINLINE void by_popen(void)
{
	CHURN(44, 10);
}
NOINLINE void parent_between(void)
{
	CHURN(100, 10);
}

NOINLINE pid_t vfork_exec(const char *path)
{
	pid_t pid = vfork();
	if (pid == 0) {
		execl(path, path, "vfork", (char *)NULL);
		_exit(3);
	}
	return pid;
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		if (!strcmp(argv[1], "vfork"))
			by_vfork();
		if (!strcmp(argv[1], "spawn"))
			by_posix_spawn();
		if (!strcmp(argv[1], "system"))
			by_system();
		if (!strcmp(argv[1], "popen"))
			by_popen();
		say("child %s", argv[1]);
		return 0;
	}
	int status;
	pid_t pid = vfork_exec("./absent");
	CHECK(waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) == 3);
	parent_between();
	reap(vfork_exec(argv[0]));
	parent_between();
	CHECK(posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){ argv[0], "spawn", NULL },
			  environ) == 0);
	reap(pid);
	parent_between();
	CHECK(setenv("SELF", argv[0], 1) == 0 && system("\"$SELF\" system") == 0);
	parent_between();
	char line[32];
	FILE *output = popen("\"$SELF\" popen", "r");
	CHECK(output && fgets(line, sizeof line, output) && !strcmp(line, "child popen\n"));
	CHECK(pclose(output) == 0);
	parent_between();
	return ok();
}
