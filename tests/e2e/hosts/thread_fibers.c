// Switches among 32 makecontext fibers whose 16 KiB stacks lie between guard pages and
// are half used. The profiler has little stack to spend, and it is not the thread's own.
//
// build: cc -O2 -g {src} -o {out} -Wl,-z,now
// expect: allocs fiber_main;fiber_step == 3200
// expect: live-allocs fiber_step == 0
// expect: allocs main;between_fibers == 100
#include "tests/e2e/host.h"

#include <ucontext.h>

enum { FIBERS = 32, STEPS = 100 };
static ucontext_t scheduler, fibers[FIBERS];
static int finished;

NOINLINE void fiber_step(int id)
{
	char used[8 * KIB];
	memset(used, id, sizeof used);
	escape(used);
	void *block = ALLOC(100);
	swapcontext(&fibers[id], &scheduler);
	free(block);
	CHECK(used[0] == id && used[sizeof used - 1] == id);
}

NOINLINE void fiber_main(int id)
{
	for (int i = 0; i < STEPS; i++)
		fiber_step(id);
	finished++;
}

NOINLINE void between_fibers(void)
{
	CHURN(1, 100);
}

int main(void)
{
	for (int id = 0; id < FIBERS; id++) {
		getcontext(&fibers[id]);
		fibers[id].uc_stack =
			(stack_t){ .ss_sp = guarded_stack(16 * KIB), .ss_size = 16 * KIB };
		fibers[id].uc_link = &scheduler;
		makecontext(&fibers[id], (action)fiber_main, 1, id);
	}
	for (int step = 0; step <= STEPS; step++) {
		for (int id = 0; id < FIBERS; id++)
			swapcontext(&scheduler, &fibers[id]);
		if (step < STEPS)
			between_fibers();
	}
	CHECK(finished == FIBERS);
	return ok();
}
