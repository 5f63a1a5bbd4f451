// Runs a 32-bit child, whose loader rejects a 64-bit preload. It must run unharmed,
// and the report must say that something went unseen.
//
// build: cc -O2 -g -m32 -DCHILD {src} -o {out}.32
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.32
// expect: allocs main;in_parent == 20
// expect-gap: 32-bit
#include "tests/e2e/host.h"

#ifdef CHILD
int main(void)
{
	CHURN(100, 100);
	say("child has %zu-bit pointers", 8 * sizeof(void *));
	return 0;
}
#else
NOINLINE void in_parent(void)
{
	CHURN(10, 100);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	in_parent();
	int status;
	CHECK(waitpid(launch(argv[1], NULL), &status, 0) > 0);
	if (WIFEXITED(status) && WEXITSTATUS(status) == 127)
		skip("cannot execute 32-bit programs");
	CHECK(status == 0);
	in_parent();
	return ok();
}
#endif
