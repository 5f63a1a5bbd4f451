// Threads share one arena without thread caches, so an address released by free or by a
// moving realloc goes to another thread at once. Events ordered wrongly across threads show
// up as false leaks or as kept blocks that vanish.
//
// env: GLIBC_TUNABLES=glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0
// expect: allocs mover == 240000
// expect: live-allocs mover == 0
// expect: allocs keeper == 160000
// expect: live-allocs keeper == 40000
// expect: live-bytes keeper == 8000000
#include "tests/e2e/host.h"

NOINLINE void *mover(void *unused)
{
	for (int i = 0; i < 40000; i++) {
		int *block = ALLOC(200);
		*block = i;
		CHECK((block = realloc(block, 3000)) && *block == i);
		CHECK((block = realloc(block, 200)) && *block == i);
		free(block);
	}
	return unused;
}

NOINLINE void *keeper(void *unused)
{
	for (int i = 0; i < 20000; i++) {
		CHURN(3, 200);
		LEAK(1, 200);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		threads[i] = start(i % 2 ? mover : keeper, NULL, 0);
	for (int i = 0; i < 4; i++)
		join(threads[i]);
	return ok();
}
