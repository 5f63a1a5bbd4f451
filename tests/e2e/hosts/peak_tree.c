// The tree's highest heap is two children holding 20 MiB each at once, although the
// parent alone reached 30 MiB earlier and later children each leave 25 MiB behind.
//
// expect: peak-bytes together == 41943040
// expect: peak-bytes steady == 1048576
// expect: peak-bytes early_spike == 0
// expect: peak-bytes one_at_a_time == 0
// expect: live-bytes one_at_a_time == 52428800
#include "tests/e2e/host.h"

NOINLINE void steady(void)
{
	LEAK(1, MIB);
}
NOINLINE void early_spike(void)
{
	CHURN(1, 30 * MIB);
}
NOINLINE void one_at_a_time(void)
{
	LEAK(1, 25 * MIB);
}

NOINLINE void together(pthread_barrier_t *both)
{
	void *block = ALLOC(20 * MIB);
	pthread_barrier_wait(both);
	free(block);
}

int main(void)
{
	pthread_barrier_t *both =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	CHECK(both != MAP_FAILED && pthread_barrier_init(both, &shared, 2) == 0);
	steady();
	early_spike();
	pid_t pids[2];
	for (int i = 0; i < 2; i++)
		if ((pids[i] = fork()) == 0) {
			together(both);
			_exit(0);
		}
	for (int i = 0; i < 2; i++)
		reap(pids[i]);
	for (int i = 0; i < 2; i++) {
		if ((pids[i] = fork()) == 0) {
			one_at_a_time();
			_exit(0);
		}
		reap(pids[i]);
	}
	return ok();
}
