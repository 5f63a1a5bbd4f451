// Relies on errno surviving successful malloc and free, also on the profiler's slow
// paths, such as the first call in a process, thread or child, and calls that fill a buffer.
//
// expect: allocs checked_calls == 602000
// expect: live-allocs checked_calls == 0
#include "tests/e2e/host.h"

NOINLINE void *checked_calls(void *count)
{
	for (intptr_t i = 0; i < (intptr_t)count; i++) {
		*(volatile int *)&errno = EDOM;
		void *block = ALLOC(i % 500);
		CHECK(errno == EDOM);
		escape(block = realloc(block, 600));
		CHECK(block && errno == EDOM);
		free(block);
		CHECK(*(volatile int *)&errno == EDOM);
	}
	return NULL;
}

int main(void)
{
	CHECK(errno == 0);
	checked_calls((void *)300000);
	join(start(checked_calls, (void *)500, 0));
	pid_t pid = fork();
	if (pid == 0) {
		checked_calls((void *)500);
		_exit(0);
	}
	reap(pid);
	CHECK(!opaque((char *)malloc(opaque(SIZE_MAX / 2))) && *(volatile int *)&errno == ENOMEM);
	return ok();
}
