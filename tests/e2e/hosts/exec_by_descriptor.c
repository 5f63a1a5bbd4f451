// Runs a static child by its descriptor, as service managers do. One from O_PATH cannot be read.
//
// build: cc -O2 -g -static {src} -o {out}.static
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.static
// expect-gap: static
#include "tests/e2e/host.h"

static void run_opened(char *path, int flags)
{
	pid_t pid = fork();

	if (!pid)
		_exit(fexecve(open(path, flags | O_CLOEXEC), (char *[]){ path, NULL }, environ));
	reap(pid);
}

int main(int argc, char **argv)
{
	if (argc == 1)
		return getenv("LD_PRELOAD") != NULL;
	run_opened(argv[1], O_RDONLY);
	run_opened(argv[1], O_PATH);
	return ok();
}
