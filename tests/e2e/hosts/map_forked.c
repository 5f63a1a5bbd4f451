// A fork child has its parent's mappings, which the tree counts once, and loses them at an exec.
// expect: mapped-bytes main;in_parent == 4194304
// expect: mapped-bytes main;in_child == 2097152
// expect-json: totals.mapped-bytes == 6291456
// expect-json: processes.0.totals.mapped-bytes == 4194304
// expect-json: processes.1.totals.mapped-bytes == 5242880
// expect-json: processes.2.totals.mapped-bytes == 0
#include "tests/e2e/host.h"

#define MAP(size) mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

static NOINLINE char *in_parent(void)
{
	return MAP(4 * MIB);
}

static NOINLINE void in_child(char *inherited)
{
	CHECK(munmap(inherited, MIB) == 0 && MAP(2 * MIB) != MAP_FAILED);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return 0;

	char *start = in_parent();
	pid_t child = fork();

	if (!child) {
		in_child(start);
		_exit(0);
	}
	reap(child);
	reap(launch(argv[0], "again"));
	return ok();
}
