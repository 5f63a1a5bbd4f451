// Runs a statically linked child, which no preloaded library can enter. It must run
// unharmed, and the report must say that something went unseen.
//
// build: cc -O2 -g -static -DCHILD {src} -o {out}.static
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.static
// expect: allocs main;in_parent == 20
// expect-gap: static
#include "tests/e2e/host.h"

#ifdef CHILD
int main(void)
{
	CHURN(100, 100);
	say("static child ran");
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
	reap(launch(argv[1], NULL));
	in_parent();
	return ok();
}
#endif
