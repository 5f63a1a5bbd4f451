// Aborts from a second thread with blocks live in both. Each thread's newest events
// must survive, and the wrapper must pass the signal on.
//
// expect: live-bytes main;kept_by_main == 5000
// expect: live-bytes aborts == 1400
// expect: allocs aborts == 107
#include "tests/e2e/host.h"

NOINLINE void kept_by_main(void)
{
	LEAK(10, 500);
}

NOINLINE void *aborts(void *unused)
{
	(void)unused;
	CHURN(100, 64);
	LEAK(7, 200);
	ok();
	abort();
}

int main(void)
{
	kept_by_main();
	join(start(aborts, NULL, 0));
	return 1;
}
