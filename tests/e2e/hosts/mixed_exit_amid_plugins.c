// Threads load, use and unload a plugin, and run fibers that they pass to each other. Meanwhile one
// forks children that start threads of their own, and at last calls exit in a fiber.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libbrief.so
// build: cc -O2 -g {src} -o {out} -pthread
// run: {out} {dir}/libbrief.so
// expect: allocs in_child_thread == 200
// expect: allocs wanderer == 400
// expect: allocs plugin_works >= 20
// expect-json: len(processes) == 21
#include "tests/e2e/host.h"

#ifdef LIBRARY
static __thread void *kept;

NOINLINE void plugin_works(void)
{
	kept = ALLOC(100);
	free(kept);
}
#else
#include <stdatomic.h>
#include <ucontext.h>

#include "agent/prof.h"

enum { CHILDREN = 20, MOVES = 400, STACK_SIZE = 64 * KIB };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static ucontext_t fiber, carrier;
static atomic_int moves, loads;

static void prepare(ucontext_t *context, action body)
{
	getcontext(context);
	context->uc_stack = (stack_t){ .ss_sp = guarded_stack(STACK_SIZE), .ss_size = STACK_SIZE };
	makecontext(context, body, 0);
}

static NOINLINE void wanderer(void)
{
	for (;;) {
		PROF_ZONE("between two threads");
		void *block = ALLOC(50);

		moves++;
		swapcontext(&fiber, &carrier);
		free(block);
	}
}

static void *carry(void *path)
{
	for (;; loads++) {
		void *library = dlopen(path, RTLD_NOW);

		find(library, "plugin_works")();
		dlclose(library);
		pthread_mutex_lock(&turn);
		if (moves < MOVES) {
			prof_fiber_enter("wanderer", 1);
			swapcontext(&carrier, &fiber);
			prof_fiber_leave();
		}
		pthread_mutex_unlock(&turn);
	}
	return NULL;
}

static NOINLINE void *in_child_thread(void *unused)
{
	CHURN(10, 30);
	return unused;
}

static void fork_and_exit(void)
{
	for (int i = 0; i < CHILDREN; i++) {
		pid_t pid = fork();

		if (pid == 0)
			_exit(join(start(in_child_thread, NULL, 0)) != NULL);
		reap(pid);
	}
	while (moves < MOVES || loads < CHILDREN)
		usleep(1000);
	exit(ok());
}

int main(int argc, char **argv)
{
	ucontext_t last;

	CHECK(argc == 2);
	prepare(&fiber, wanderer);
	prepare(&last, fork_and_exit);
	for (int i = 0; i < 3; i++)
		start(carry, argv[1], 0);
	return setcontext(&last);
}
#endif
