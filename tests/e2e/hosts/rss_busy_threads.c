// Touches 20 MiB and frees it, and then has many threads allocate faster than any collector reads.
// The profiler's buffers must stay small, and must neither add to the RSS nor hide it.
//
// expect: allocs churn == 6000000
// expect-json: processes.0.max_rss_bytes >= 20000000
// expect-json: processes.0.max_rss_bytes <= 30000000
#include "tests/e2e/host.h"

#include <sys/resource.h>

enum { THREADS = 60 };

static pthread_barrier_t all_started;

NOINLINE void *churn(void *unused)
{
	pthread_barrier_wait(&all_started);
	CHURN(100000, 16);
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	struct rusage usage;
	char *block = ALLOC(20 * MIB);

	memset(block, 1, 20 * MIB);
	escape(block);
	free(block);
	pthread_barrier_init(&all_started, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(churn, NULL, 64 * KIB);
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && (size_t)usage.ru_maxrss * KIB < 80 * MIB);
	return ok();
}
