// One thread waits, inside a dl_iterate_phdr callback and then inside a constructor run
// by dlopen, for another thread's first malloc. An unwinder that takes a loader lock deadlocks.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libwaits.so
// build: cc -O2 -g -rdynamic {src} -o {out} -pthread
// run: {out} {dir}/libwaits.so
// expect: allocs during_iteration == 10
// expect: allocs during_dlopen == 20
// expect: allocs main;...;inside_callback == 1
#include "tests/e2e/host.h"

#include <link.h>
#include <semaphore.h>

void let_other_thread_allocate(void);

#ifdef LIBRARY
__attribute__((constructor)) static void on_load(void)
{
	let_other_thread_allocate();
}
#else
static sem_t go, finished;

void let_other_thread_allocate(void)
{
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += 8;
	sem_post(&go);
	int not_deadlocked = sem_timedwait(&finished, &deadline) == 0;
	CHECK(not_deadlocked);
}

NOINLINE void *during_iteration(void *unused)
{
	sem_wait(&go);
	CHURN(10, 100);
	sem_post(&finished);
	return unused;
}

NOINLINE void *during_dlopen(void *unused)
{
	sem_wait(&go);
	CHURN(20, 100);
	sem_post(&finished);
	return unused;
}

NOINLINE int inside_callback(struct dl_phdr_info *info, size_t size, void *data)
{
	(void)info, (void)size, (void)data;
	CHURN(1, 100);
	let_other_thread_allocate();
	return 1;
}

int main(int argc, char **argv)
{
	sem_init(&go, 0, 0);
	sem_init(&finished, 0, 0);
	pthread_t thread = start(during_iteration, NULL, 0);
	CHECK(dl_iterate_phdr(inside_callback, NULL) == 1);
	join(thread);
	thread = start(during_dlopen, NULL, 0);
	CHECK(argc == 2 && dlopen(argv[1], RTLD_NOW));
	join(thread);
	return ok();
}
#endif
