// Only its plugin uses threads. Before glibc 2.34, libpthread then loads long after the profiler.
//
// build: cc -O2 -g -shared -fPIC -DPLUGIN {src} -o {dir}/plugin.so -pthread
// build: cc -O2 -g {src} -o {out}
// run: {out} {dir}/plugin.so
// expect: allocs work == 500
#include "tests/e2e/host.h"

#ifdef PLUGIN
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

NOINLINE void *work(void *result)
{
	CHECK(pthread_rwlock_wrlock(&lock) == 0);
	LEAK(500, 10);
	CHECK(pthread_rwlock_unlock(&lock) == 0);
	return result;
}

void start_work(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
#else
int main(int argc, char **argv)
{
	CHECK(argc == 2);
	find(dlopen(argv[1], RTLD_NOW), "start_work")();
	return ok();
}
#endif
