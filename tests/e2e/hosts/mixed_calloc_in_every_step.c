// A handler calls calloc() after the first instruction of a malloc(), then after the second of the
// next, and so on. glibc allows that: the small block comes from the thread's cache, and the large
// one does not.
//
// expect: alloc-bytes interlude == 1000000
// expect: live-allocs interlude == 0
// expect: allocs main;stepped >= 1250
// expect: live-allocs stepped == 0
#include "tests/e2e/host.h"

#include "tests/e2e/stepping.h"

enum { WARM_UP = 1000, STEPS_MAX = 250 };

static volatile sig_atomic_t steps_left;

NOINLINE void interlude(void)
{
	void *volatile block = calloc(1, 4000);

	CHECK(block);
	free(block);
}

static void count_step(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	if (is_stepping && steps_left--)
		return;
	end_steps(context);
	interlude();
}

NOINLINE void stepped(int signal_number)
{
	kill(getpid(), signal_number);

	void *volatile block = malloc(24);

	CHECK(block);
	free(block);
	is_stepping = false;
}

int main(void)
{
	handle_steps(count_step);
	for (int i = -WARM_UP; i < STEPS_MAX; i++) {
		steps_left = i;
		stepped(opaque(i) < 0 ? 0 : SIGUSR1);
	}
	return ok();
}
