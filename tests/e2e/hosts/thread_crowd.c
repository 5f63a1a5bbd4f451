// Has 500 threads alive at once, all holding a block at the same instant. A fixed table
// of per-thread buffers, or a descriptor or locked page for each thread, runs out.
//
// expect: allocs crowd_member == 50500
// expect: peak-bytes crowd_member;holds == 10000000
// expect: live-allocs crowd_member == 0
#include "tests/e2e/host.h"

enum { THREADS = 500 };
static pthread_barrier_t everyone;

NOINLINE void holds(void)
{
	void *block = ALLOC(20000);
	pthread_barrier_wait(&everyone);
	free(block);
}

NOINLINE void *crowd_member(void *unused)
{
	CHURN(100, 16);
	pthread_barrier_wait(&everyone);
	holds();
	return unused;
}

int main(void)
{
	static pthread_t threads[THREADS];
	pthread_barrier_init(&everyone, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(crowd_member, NULL, 256 * KIB);
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	return ok();
}
