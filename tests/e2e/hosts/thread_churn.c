// Runs 2000 short threads, four at a time, each handing a block to the main thread.
// Per-thread buffers must be drained and reused, or events are lost or memory runs away.
//
// expect: allocs short_lived == 12000
// expect: live-bytes short_lived == 25600
#include "tests/e2e/host.h"

#include <sys/resource.h>

NOINLINE void *short_lived(void *unused)
{
	(void)unused;
	CHURN(5, 40);
	return ALLOC(256);
}

int main(void)
{
	for (int round = 0; round < 500; round++) {
		pthread_t threads[4];
		for (int i = 0; i < 4; i++)
			threads[i] = start(short_lived, NULL, 0);
		for (int i = 0; i < 4; i++) {
			void *block = join(threads[i]);
			if (round % 20)
				free(block);
		}
	}
	struct rusage usage;
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 400 * 1024);
	return ok();
}
