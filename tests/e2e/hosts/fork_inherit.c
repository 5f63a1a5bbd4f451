// Children inherit live blocks; one frees them all, one reallocates one, one leaves
// them alone. Inherited blocks belong to the parent alone, whatever happens to the copies.
//
// expect: allocs main;before_fork == 100
// expect: live-allocs before_fork == 60
// expect: live-bytes before_fork == 15360
// expect: live-bytes main;child_frees == 1280
// expect: allocs main;child_reallocates == 1
// expect: live-bytes child_reallocates == 9000
// expect-json: len(processes) == 4
#include "tests/e2e/host.h"

static void *blocks[100];

NOINLINE void before_fork(void)
{
	for (int i = 0; i < 100; i++)
		blocks[i] = memset(ALLOC(256), i, 256);
}

NOINLINE void child_frees(void)
{
	for (int i = 0; i < 100; i++)
		free(blocks[i]);
	LEAK(5, 256); /* lands on addresses that are still live in the parent */
}

NOINLINE void child_reallocates(void)
{
	char *grown = realloc(blocks[99], 9000);
	CHECK(grown && grown[255] == 99);
	escape(grown);
}

int main(void)
{
	before_fork();
	for (int child = 0; child < 3; child++) {
		pid_t pid = fork();
		if (pid == 0) {
			if (child == 0)
				child_frees();
			if (child == 1)
				child_reallocates();
			CHURN(1, 16);
			exit(0);
		}
		reap(pid);
	}
	for (int i = 0; i < 40; i++)
		free(blocks[i]);
	return ok();
}
