// Allocates 100 and 1200 frames below main, without frame pointers. A fixed-size
// trace buffer drops the outer frames, which are the ones that tell the callers apart.
//
// build: cc -O2 -g -fomit-frame-pointer {src} -o {out}
// expect: allocs main;shallow;descend;descend;descend;bottom == 70
// expect: allocs main;hundred_deep;descend;...;descend;bottom == 50
// expect: allocs main;thousand_deep;descend;...;descend;bottom == 20
// expect-json: coverage.truncated_stacks == 0
#include "tests/e2e/host.h"

NOINLINE void bottom(void)
{
	CHURN(1, 40);
}

NOINLINE int descend(int depth)
{
	if (depth > 1)
		return opaque(descend(depth - 1)) + 1;
	bottom();
	return 1;
}

NOINLINE void shallow(void)
{
	for (int i = 0; i < 70; i++)
		CHECK(descend(3) == 3);
}
NOINLINE void hundred_deep(void)
{
	for (int i = 0; i < 50; i++)
		CHECK(descend(100) == 100);
}
NOINLINE void thousand_deep(void)
{
	for (int i = 0; i < 20; i++)
		CHECK(descend(1200) == 1200);
}

int main(void)
{
	shallow();
	hundred_deep();
	thousand_deep();
	return ok();
}
