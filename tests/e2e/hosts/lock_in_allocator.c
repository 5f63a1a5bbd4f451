// jemalloc with one arena and no caches takes a pthread mutex in every call, and all of them around
// a fork. So the lock hooks run inside the heap hooks, whose counts must stay exact.
//
// build: cc -O2 -g {src} -o {out} -pthread -l:libjemalloc.so.2
// env: MALLOC_CONF=narenas:1,tcache:false
// expect: allocs work == 400000
// expect: live-bytes work == 0
// expect: allocs in_child == 2000
#include "tests/e2e/host.h"

enum { THREADS = 4, FORKS = 20 };

static NOINLINE void *work(void *unused)
{
	CHURN(100000, 64);
	return unused;
}

static NOINLINE void in_child(void)
{
	CHURN(100, 64);
	_exit(0);
}

int main(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		threads[i] = start(work, NULL, 0);
	for (int i = 0; i < FORKS; i++) {
		pid_t child = fork();

		if (!child)
			in_child();
		reap(child);
	}
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	return ok();
}
