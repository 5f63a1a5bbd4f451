// Threads with the smallest legal stack, from which a profiler's static TLS is also carved.
// Their first allocation happens inside pthread_getattr_np, which holds the thread's own lock.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: allocs tiny_thread;tiny_work == 800
#include "tests/e2e/host.h"

#include <limits.h>

NOINLINE void tiny_work(void)
{
	char used[4 * KIB];
	memset(used, 1, sizeof used);
	escape(used);
	CHURN(100, 100);
}

NOINLINE void *tiny_thread(void *unused)
{
	pthread_attr_t attr;
	CHECK(pthread_getattr_np(pthread_self(), &attr) == 0);
	pthread_attr_destroy(&attr);
	tiny_work();
	return unused;
}

int main(void)
{
	pthread_t threads[8];
	for (int i = 0; i < 8; i++)
		threads[i] = start(tiny_thread, NULL, PTHREAD_STACK_MIN);
	for (int i = 0; i < 8; i++)
		join(threads[i]);
	return ok();
}
