// Leaves allocating frames by exceptions and by longjmp, then allocates from other frames
// at the same depth. Shadow stacks and patched return addresses crash or go stale.
//
// expect: allocs main;catches;throws_below;...;on_the_way_down == 1000
// expect: live-allocs catches == 0
// expect: allocs main;jumps;jumps_below;...;on_the_way_down == 1000
// expect: live-allocs jumps == 1000
// expect: allocs main;afterwards == 400
#include "tests/e2e/host.h"

#include <setjmp.h>
#include <stdexcept>

static jmp_buf landing;
static int destroyed;

struct Owner {
	void *block;
	~Owner()
	{
		free(block);
		destroyed++;
	}
};

NOINLINE void *on_the_way_down()
{
	return ALLOC(64);
}

NOINLINE void throws_below(int depth)
{
	Owner owner{ on_the_way_down() };
	if (depth == 1)
		throw std::runtime_error("from the bottom");
	if (depth > 1)
		throws_below(depth - 1);
}

NOINLINE void jumps_below(int depth)
{
	on_the_way_down();
	if (depth == 1)
		longjmp(landing, 1);
	if (depth > 1)
		jumps_below(depth - 1);
}

NOINLINE void catches()
{
	try {
		throws_below(5);
		CHECK(false);
	} catch (const std::runtime_error &) {
	}
}

NOINLINE void jumps()
{
	if (setjmp(landing) == 0)
		jumps_below(5);
}
NOINLINE void afterwards()
{
	CHURN(1, 64);
}

int main()
{
	for (int i = 0; i < 200; i++) {
		catches();
		afterwards();
		jumps();
		afterwards();
	}
	CHECK(destroyed == 1000);
	return ok();
}
