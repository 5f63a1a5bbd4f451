// Links jemalloc and checks that jemalloc really serves its blocks. A profiler that
// forwards to glibc, or adds a header, changes the allocator under the program.
//
// build: cc -O2 -g {src} -o {out} -pthread -l:libjemalloc.so.2
// expect: allocs worker == 4040
// expect: live-bytes worker == 4000
// expect: live-bytes main;resized == 70000
// expect: allocs main;resized == 2
#include "tests/e2e/host.h"

int mallctl(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
size_t sallocx(const void *block, int flags);

static uint64_t served_by_jemalloc(void)
{
	uint64_t bytes;
	size_t size = sizeof bytes;
	CHECK(mallctl("thread.allocated", &bytes, &size, NULL, 0) == 0);
	return bytes;
}

NOINLINE void *worker(void *unused)
{
	uint64_t before = served_by_jemalloc();
	CHURN(1000, 100);
	for (int i = 0; i < 10; i++)
		CHECK(sallocx(ALLOC(100), 0) == 112);
	CHECK(served_by_jemalloc() - before >= 1010 * 100);
	return unused;
}

NOINLINE void resized(void)
{
	void *block = realloc(opaque((char *)calloc(7, 100)), 70000);
	CHECK(block && sallocx(block, 0) >= 70000);
}

int main(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		threads[i] = start(worker, NULL, 0);
	for (int i = 0; i < 4; i++)
		join(threads[i]);
	resized();
	return ok();
}
