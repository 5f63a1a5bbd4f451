// Grows and is then killed by SIGKILL, as the out-of-memory killer would do it. The
// profile of this run is the one users want most, and no handler can save it.
//
// expect: live-allocs main;grows == 20000
// expect: live-bytes main;grows == 20480000
// expect: peak-bytes main;last_straw == 8388608
#include "tests/e2e/host.h"

NOINLINE void grows(void)
{
	LEAK(20000, KIB);
}
NOINLINE void last_straw(void)
{
	LEAK(1, 8 * MIB);
}

int main(void)
{
	grows();
	ok();
	last_straw();
	kill(getpid(), SIGKILL);
	return 1;
}
