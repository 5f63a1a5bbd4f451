// An alloca of varying size brings two paths to the same stack pointer and leaves the
// other path's return addresses intact in the gap. Even a cache that rechecks every
// remembered return-address slot is fooled unless it also follows rbp.
//
// expect: allocs main;detour;levels_out;leaf == 500
// expect: allocs main;levels_out;leaf == 1500
#include "tests/e2e/host.h"

#include <alloca.h>

static uintptr_t level, leaf_position;

NOINLINE void leaf(void)
{
	char here;
	if (!leaf_position)
		leaf_position = (uintptr_t)&here;
	CHECK(leaf_position == (uintptr_t)&here);
	CHURN(1, 24);
}

NOINLINE void levels_out(void)
{
	escape(alloca((uintptr_t)__builtin_frame_address(0) - level));
	leaf();
}

NOINLINE void detour(void)
{
	char pad[512];
	escape(pad);
	levels_out();
}

int main(void)
{
	level = (uintptr_t)__builtin_frame_address(0) - 4096;
	for (int i = 0; i < 2000; i++) {
		action volatile next = i % 4 ? levels_out : detour;
		next();
	}
	return ok();
}
