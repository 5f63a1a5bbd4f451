// Spends 300 ms in grind, then 200 ms in sift on a thread, then 100 ms in pack in a child. It goes
// by each thread's CPU clock, so the machine's load changes nothing.
#include "tests/e2e/host.h"

static long thread_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Reading the clock is a system call, so it is done rarely. */
NOINLINE void spin(long ms)
{
	for (long end = thread_ms() + ms; thread_ms() < end;)
		for (int i = 0; i < 1000000; i++)
			__asm__ volatile("");
}

NOINLINE void grind(void)
{
	spin(300);
}

NOINLINE void sift(void)
{
	spin(200);
}

NOINLINE void pack(void)
{
	spin(100);
}

static void *run_sifter(void *unused)
{
	pthread_setname_np(pthread_self(), "sifter");
	sift();
	return unused;
}

int main(void)
{
	pthread_t sifter;

	grind();
	pthread_create(&sifter, NULL, run_sifter, NULL);
	pthread_join(sifter, NULL);
	if (fork() == 0) {
		pack();
		_exit(0);
	}
	wait(NULL);
	puts("ok");
	return 0;
}
