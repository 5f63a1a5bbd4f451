// Threads load and unload two plugins, which take turns at one address and allocate as they come
// and go. Meanwhile a fiber in another thread forks in a handler, and each child goes on in it.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY=first_works {src} -o {dir}/libfirst.so
// build: cc -O2 -g -shared -fPIC -DLIBRARY=second_works {src} -o {dir}/libsecond.so
// build: cc -O2 -g {src} -o {out} -pthread
// run: {out} {dir}/libfirst.so {dir}/libsecond.so
// expect: allocs load_often;...;first_works == 400
// expect: allocs load_often;...;second_works == 400
// expect: allocs fiber_main;...;fork_in_handler;in_child == 400
// expect: allocs fiber_main;after_handler == 80
// expect-json: len(processes) == 41
// expect-json: coverage.truncated_stacks == 0
#include "tests/e2e/host.h"

#ifdef LIBRARY
NOINLINE void LIBRARY(void)
{
	CHURN(1, 24);
}

__attribute__((constructor, destructor)) static void come_and_go(void)
{
	LIBRARY();
}
#else
#include <semaphore.h>
#include <ucontext.h>

enum { LOADS = 200, FORKS = 40 };

static sem_t loads;
static pid_t child;

NOINLINE void *load_often(void *path)
{
	for (int i = 0; i < LOADS; i++) {
		void *library = dlopen(path, RTLD_NOW);

		CHECK(library && !sem_post(&loads) && !dlclose(library));
	}
	return NULL;
}

NOINLINE void in_child(void)
{
	CHURN(10, 40);
}

NOINLINE void fork_in_handler(int number)
{
	(void)number;
	if (!(child = fork()))
		in_child();
}

NOINLINE void after_handler(void)
{
	CHURN(1, 56);
}

NOINLINE void fiber_main(void)
{
	for (int i = 0; i < FORKS; i++) {
		for (int j = 0; j < 2 * LOADS / FORKS; j++)
			CHECK(!sem_wait(&loads));
		raise(SIGUSR1);
		after_handler();
		if (!child)
			_exit(0);
	}
}

static void *run_fiber(void *unused)
{
	stack_t handlers = { .ss_sp = guarded_stack(64 * KIB), .ss_size = 64 * KIB };
	ucontext_t home, fiber;

	CHECK(!sigaltstack(&handlers, NULL) && !getcontext(&fiber));
	fiber.uc_stack = (stack_t){ .ss_sp = guarded_stack(64 * KIB), .ss_size = 64 * KIB };
	fiber.uc_link = &home;
	makecontext(&fiber, fiber_main, 0);
	swapcontext(&home, &fiber);
	return unused;
}

int main(int argc, char **argv)
{
	struct sigaction forks = { .sa_handler = fork_in_handler, .sa_flags = SA_ONSTACK };

	CHECK(argc == 3 && !sem_init(&loads, 0, 0) && !sigaction(SIGUSR1, &forks, NULL));

	pthread_t threads[] = { start(run_fiber, NULL, 0), start(load_often, argv[1], 0),
				start(load_often, argv[2], 0) };

	for (int i = 0; i < 3; i++)
		join(threads[i]);
	for (int i = 0, status; i < FORKS; i++)
		CHECK(wait(&status) > 0 && status == 0);
	return ok();
}
#endif
