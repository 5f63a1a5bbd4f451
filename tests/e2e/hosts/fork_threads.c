// Forks 60 times while three threads allocate. Each child inherits the profiler's
// locks and buffers in mid-use, from threads that no longer exist, and then allocates.
//
// expect: allocs background == 180000
// expect: live-allocs background == 0
// expect: allocs main;in_child == 600
// expect-json: len(processes) == 61
#include "tests/e2e/host.h"

enum { ROUNDS = 60, THREADS = 3 };
static pthread_barrier_t round_start;

NOINLINE void *background(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_barrier_wait(&round_start);
		CHURN(1000, 2000);
	}
	return unused;
}

NOINLINE void in_child(void)
{
	CHURN(10, 3000);
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&round_start, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(background, NULL, 0);
	for (int round = 0; round < ROUNDS; round++) {
		pthread_barrier_wait(&round_start);
		usleep(round % 4 * 20);
		pid_t pid = fork();
		if (pid == 0) {
			in_child();
			_exit(0);
		}
		reap(pid);
	}
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	return ok();
}
