// Dies of a null write straight after its last allocation. No exit code runs, so
// anything still buffered in the process is lost.
//
// expect: allocs main;busy == 50000
// expect: live-allocs main;last_words == 3
// expect: live-bytes main;last_words == 3003
#include "tests/e2e/host.h"

NOINLINE void busy(void)
{
	CHURN(50000, 100);
}
NOINLINE void last_words(void)
{
	LEAK(3, 1001);
}

int main(void)
{
	busy();
	ok();
	last_words();
	*(volatile int *)opaque((uintptr_t)0) = 1;
	return 1;
}
