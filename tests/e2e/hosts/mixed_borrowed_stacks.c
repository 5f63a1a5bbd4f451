// Calls functions on other stacks by a few instructions that the tables do not describe, as small
// coroutine libraries do. So a walk leads into the next stack up, which is then unmapped.
//
// expect: allocs on_other_stack == 3000
#include "tests/e2e/host.h"

enum { STACK_SIZE = 64 << 10, STACKS = 8 };

NOINLINE void on_other_stack(void)
{
	CHURN(100, 24);
}

NOINLINE void call_on(char *top, void (*function)(void))
{
	char frame[256];

	escape(frame);
#ifdef __aarch64__
	__asm__ volatile("mov x19, sp; mov sp, %0; blr %1; mov sp, x19"
			 :
			 : "r"(top), "r"(function)
			 : "x19", "x30", "memory");
#else
	__asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
			 :
			 : "r"(top), "r"(function)
			 : "rbx", "memory");
#endif
}

static void *use_stacks(void *unused)
{
	char *pool = guarded_stack(STACKS * STACK_SIZE);

	for (char *top = pool + STACKS * STACK_SIZE; top > pool; top -= STACK_SIZE) {
		char *lower = top - STACK_SIZE;

		call_on(top, on_other_stack);
		if (lower > pool)
			call_on(lower, on_other_stack);
		CHECK(!mprotect(lower, STACK_SIZE, PROT_NONE));
	}
	return unused;
}

int main(void)
{
	use_stacks(NULL);
	join(start(use_stacks, NULL, 0));
	return ok();
}
