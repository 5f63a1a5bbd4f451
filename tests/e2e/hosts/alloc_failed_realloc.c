// A release is published before realloc is called, so a realloc that fails has to be taken back:
// the block stays live, at its old stack, and neither the peak nor the counts move.
//
// expect: allocs fails_to_grow == 0
// expect: allocs main;kept == 1
// expect: live-bytes kept == 1000
// expect: peak-bytes kept == 1000
// expect: temp-allocs kept == 0
// expect: live-allocs freed_later == 0
// expect-json: totals.allocs == 2
// expect-json: totals.peak-bytes == 1500
#include "tests/e2e/host.h"

NOINLINE void *kept(void)
{
	return ALLOC(1000);
}
NOINLINE void *freed_later(void)
{
	return ALLOC(500);
}

NOINLINE void fails_to_grow(void *block)
{
	CHECK(!realloc(opaque((char *)block), opaque(SIZE_MAX / 2)) && errno == ENOMEM);
	CHECK(!reallocarray(opaque((char *)block), opaque(SIZE_MAX / 2), 4) && errno == ENOMEM);
}

int main(void)
{
	fails_to_grow(kept());

	void *block = freed_later();

	fails_to_grow(block);
	free(block);
	return ok();
}
