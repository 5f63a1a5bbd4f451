// Two call paths reach malloc with the same stack pointer, depth and 30 inner frames,
// and differ in one outer frame. A cache keyed on the top of the stack merges them.
//
// expect: allocs main;twin_a;shared;...;leaf == 1000
// expect: allocs main;twin_b;shared;...;leaf == 2000
// expect: live-bytes twin_a == 0
// expect: live-bytes twin_b == 64000
#include "tests/e2e/host.h"

static uintptr_t leaf_position;

NOINLINE void *leaf(void)
{
	char here;
	if (!leaf_position)
		leaf_position = (uintptr_t)&here;
	CHECK(leaf_position == (uintptr_t)&here);
	return ALLOC(32);
}

NOINLINE void *shared(int depth)
{
	return depth ? shared(depth - 1) : leaf();
}
NOINLINE void *twin_a(void)
{
	return shared(29);
}
NOINLINE void *twin_b(void)
{
	return shared(29);
}

int main(void)
{
	for (int i = 0; i < 3000; i++) {
		void *(*volatile twin)(void) = i % 3 ? twin_b : twin_a;
		void *block = twin();
		if (i % 3 == 0)
			free(block);
	}
	return ok();
}
