// Runs a child linked dynamically against musl. That loader honours LD_PRELOAD and
// refuses to start the program if the preloaded library wants symbols only glibc has.
//
// build: musl-gcc -O2 -g -DCHILD {src} -o {out}.musl
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.musl
// expect: allocs main;in_parent == 20
// expect-gap: other-libc
#include "tests/e2e/host.h"

#ifdef CHILD
int main(void)
{
	CHURN(100, 100);
	say("musl child ran");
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
