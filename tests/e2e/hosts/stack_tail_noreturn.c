// Reaches malloc through tail calls, and through a call that is the last instruction
// of its function, so the return address is the first byte of an unrelated function.
//
// build: cc -O2 -g -falign-functions=1 -fno-toplevel-reorder -fno-reorder-functions {src} -o {out}
// expect: allocs main;uses_tail_calls;...;tail_target == 11
// expect: allocs main;uses_tail_malloc == 13
// expect: allocs main;ends_in_a_call;never_returns == 7
// expect: allocs next_in_memory == 0
#include "tests/e2e/host.h"

void next_in_memory(void);

NOINLINE void tail_target(void)
{
	CHURN(1, 10);
}
__attribute__((noipa)) void jumps_to_target(void)
{
	tail_target();
}
__attribute__((noipa)) void *jumps_to_malloc(size_t size)
{
	return malloc(size);
}

NOINLINE void uses_tail_calls(void)
{
	for (int i = 0; i < 11; i++)
		jumps_to_target();
}
NOINLINE void uses_tail_malloc(void)
{
	for (int i = 0; i < 13; i++)
		free(jumps_to_malloc(20));
}

NOINLINE _Noreturn void never_returns(void)
{
	CHECK(opaque((uintptr_t)__builtin_return_address(0)) == (uintptr_t)next_in_memory);
	CHURN(7, 30);
	exit(ok());
}

NOINLINE void ends_in_a_call(void)
{
	char pad[100];
	escape(pad);
	never_returns();
}

NOINLINE void next_in_memory(void)
{
	CHURN(1, 1);
}

NOINLINE int main(void)
{
	uses_tail_calls();
	uses_tail_malloc();
	ends_in_a_call();
}
