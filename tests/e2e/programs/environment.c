// Prints its environment, and then has a child do so for each way of starting one.
#include "tests/e2e/host.h"

#include <spawn.h>

int main(int argc, char **argv)
{
	char *own[] = { "B=2", "LD_PRELOAD=libm.so.6", "A=1", NULL };
	char *child[] = { argv[0], "child", NULL };
	char command[4096];
	pid_t pid;

	for (char **entry = environ; *entry; entry++)
		puts(*entry);
	printf("libm is %s\n", dlopen("libm.so.6", RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "absent");
	fflush(stdout);
	if (argc > 1)
		return 0;
	reap(launch(argv[0], "child"));
	CHECK(posix_spawn(&pid, argv[0], NULL, NULL, child, own) == 0);
	reap(pid);
	CHECK(posix_spawn(&pid, argv[0], NULL, NULL, child, (char *[]){ NULL }) == 0);
	reap(pid);
	/* A shell orders its variables as it likes. */
	snprintf(command, sizeof(command), "'%s' child | sort", argv[0]);
	CHECK(system(command) == 0);
	return ok();
}
