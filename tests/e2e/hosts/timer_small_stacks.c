// Works where there is no room for a signal frame: on a tiny fiber, in a handler that fills its
// alternate stack, and beside alternate stacks that are too small or have gone out of scope.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: cpu on_tiny_fiber >= 200000000
// expect: cpu main;after_handlers >= 100000000
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <setjmp.h>
#include <ucontext.h>

#include "tests/e2e/burn.h"

static stack_t alternate;
static sigjmp_buf jump;

NOINLINE void on_tiny_fiber(void)
{
	BURN(100);
}

static void *visit_tiny_fiber(void *unused)
{
	ucontext_t fiber, back;

	CHECK(getcontext(&fiber) == 0);
	fiber.uc_stack = (stack_t){ .ss_sp = guarded_stack(512), .ss_size = 512 };
	fiber.uc_link = &back;
	makecontext(&fiber, on_tiny_fiber, 0);
	CHECK(swapcontext(&back, &fiber) == 0);
	return unused;
}

static void set_alternate(void *start, size_t size)
{
	stack_t old;

	CHECK(sigaltstack(&(stack_t){ .ss_sp = start,
				      .ss_size = size,
				      .ss_flags = start ? 0 : SS_DISABLE },
			  &old) == 0);
	CHECK(old.ss_sp == alternate.ss_sp && old.ss_size == alternate.ss_size);
	CHECK(old.ss_flags == (old.ss_sp ? 0 : SS_DISABLE));
	alternate = (stack_t){ .ss_sp = start, .ss_size = size };
}

static void fill_alternate(int number)
{
	sigset_t mask;

	CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGURG));

	char used[(char *)&mask - (char *)alternate.ss_sp - KIB];

	escape(used);
	BURN(40);
	if (number == SIGUSR2)
		siglongjmp(jump, 1);
}

NOINLINE void after_handlers(void)
{
	BURN(200);
}

/* The kernel may accept less than its own frame needs. */
static void set_smallest_alternate(void)
{
	alternate = (stack_t){ .ss_sp = guarded_stack(64 * KIB) };
	while (sigaltstack(&alternate, NULL) != 0)
		CHECK((alternate.ss_size += 64) < 64 * KIB);
}

NOINLINE void set_local_alternate(void)
{
	char local[64 * KIB];

	set_alternate(local, sizeof(local));
}

NOINLINE void work_in_its_place(void)
{
	char local[68 * KIB];

	memset(local, 1, sizeof(local));
	escape(local);
	BURN(40);
	escape(local);
	CHECK(!memcmp(local, local + 1, sizeof(local) - 1));
	set_alternate(NULL, 0);
}

int main(void)
{
	struct sigaction action = { .sa_handler = fill_alternate, .sa_flags = SA_ONSTACK };

	join(start(visit_tiny_fiber, NULL, 0));
	set_alternate(guarded_stack(32 * KIB), 32 * KIB);
	visit_tiny_fiber(NULL);
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
	CHECK(raise(SIGUSR1) == 0);
	if (!sigsetjmp(jump, false))
		raise(SIGUSR2);
	after_handlers();

	set_smallest_alternate();
	BURN(40);
	set_local_alternate();
	work_in_its_place();
	visit_tiny_fiber(NULL);
	set_alternate(NULL, 0);
	return ok();
}
