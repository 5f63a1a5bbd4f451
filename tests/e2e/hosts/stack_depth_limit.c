// Allocates 4,096 and 16,000 frames down, which must be whole, and past the limit of 16,384, where
// the inner frames are kept and the stack is counted as truncated. Later stacks are whole again.
//
// expect: allocs main;deep;descend;...;descend;bottom == 3
// expect: allocs main;near_the_limit;descend;...;descend;bottom == 4
// expect: allocs past_the_limit == 0
// expect: allocs [truncated];descend;...;descend;bottom == 5
// expect: allocs main;afterwards;descend;descend;bottom == 6
// expect-json: coverage.truncated_stacks == 5
#include "tests/e2e/host.h"

NOINLINE void bottom(int count)
{
	CHURN(count, 10);
}

NOINLINE void descend(int depth, int count)
{
	if (depth > 1)
		descend(depth - 1, count);
	else
		bottom(count);
}

NOINLINE void deep(void)
{
	descend(4096, 3);
}
NOINLINE void near_the_limit(void)
{
	descend(16000, 4);
}
NOINLINE void past_the_limit(void)
{
	descend(20000, 5);
}
NOINLINE void afterwards(void)
{
	descend(2, 6);
}

int main(void)
{
	deep();
	near_the_limit();
	past_the_limit();
	afterwards();
	return ok();
}
