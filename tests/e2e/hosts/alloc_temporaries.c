// A block is temporary if it is freed before its own thread's next allocation, whatever other
// threads allocate meanwhile.
//
// expect: temp-allocs at_once == 100
// expect: temp-allocs outer == 0
// expect: temp-allocs inner == 50
// expect: temp-allocs kept == 0
// expect: temp-allocs across_other_thread == 1
// expect: temp-allocs other_thread == 10
#include "tests/e2e/host.h"

static pthread_barrier_t meeting;

NOINLINE void at_once(void)
{
	CHURN(100, 10);
}
NOINLINE void *outer(void)
{
	return ALLOC(10);
}
NOINLINE void *inner(void)
{
	return ALLOC(10);
}
NOINLINE void kept(void)
{
	LEAK(5, 10);
}
NOINLINE void *across_other_thread(void)
{
	return ALLOC(10);
}

NOINLINE void *other_thread(void *unused)
{
	pthread_barrier_wait(&meeting);
	CHURN(10, 10);
	pthread_barrier_wait(&meeting);
	return unused;
}

int main(void)
{
	at_once();
	for (int i = 0; i < 50; i++) {
		void *first = outer(), *second = inner();

		free(first);
		free(second);
	}
	kept();
	pthread_barrier_init(&meeting, NULL, 2);

	pthread_t thread = start(other_thread, NULL, 0);
	void *block = across_other_thread();

	pthread_barrier_wait(&meeting);
	pthread_barrier_wait(&meeting);
	free(block);
	join(thread);
	return ok();
}
