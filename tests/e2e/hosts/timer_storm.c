// Threads allocate and switch their masks while signals rain on them and another thread takes
// SIGURG and gives it back. Every count must stay exact, and no stray signal may turn up.
//
// expect: allocs stormed;allocates == 3000000
// expect: live-allocs allocates == 0
#include "tests/e2e/host.h"

enum { THREADS = 3, ROUNDS = 50000 };
static _Atomic int finished;
static _Atomic bool is_calm;

static void on_signal(int number, siginfo_t *info, void *context)
{
	CHECK(number == SIGUSR1 && info->si_code == SI_TKILL && context);
}

NOINLINE void allocates(void)
{
	for (int i = 0; i < 10; i++)
		free(realloc(ALLOC(16), opaque(4000)));
}

NOINLINE void *stormed(void *unused)
{
	sigset_t all, old, pending;

	sigfillset(&all);
	for (int i = 0; i < ROUNDS; i++) {
		errno = EDOM;
		allocates();
		CHECK(pthread_sigmask(SIG_BLOCK, &all, &old) == 0 && !sigismember(&old, SIGURG));
		CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
		CHECK(pthread_sigmask(SIG_SETMASK, &old, NULL) == 0 && errno == EDOM);
	}
	for (finished++; !is_calm;)
		usleep(1000);
	return unused;
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	pthread_t threads[THREADS];

	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(stormed, NULL, 0);
	for (int round = 0; finished < THREADS; round++) {
		action.sa_flags = SA_SIGINFO | (round % 5 ? 0 : SA_ONSTACK);
		CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
		CHECK(pthread_kill(threads[round % THREADS], SIGUSR1) == 0);
		if (round % 16 == 0)
			CHECK(round % 32 ? signal(SIGURG, SIG_DFL) != SIG_ERR :
					   sigaction(SIGURG, &action, NULL) == 0);
		usleep(50);
	}
	is_calm = true;
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	return ok();
}
