// A garbage collector stops all threads by a signal, wherever they are, which is mostly in a hook.
// It then maps memory, runs new code, starts helpers and forks, before it lets them go on.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: mapped-bytes collect == 2621440
// expect: allocs mutate;allocates == 4000
// expect-json: len(processes) == 41
#include "tests/e2e/host.h"

#include <semaphore.h>

enum { THREADS = 4, COLLECTIONS = 40, SPACE = 64 << 10 };

static sem_t stopped, ready;
static int gate[2];
static volatile bool is_over;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void stop(int number)
{
	int saved_errno = errno;
	char byte;

	(void)number;
	CHECK(!sem_post(&stopped) && read(gate[0], &byte, 1) == 1 && !sem_post(&ready));
	errno = saved_errno;
}

static void *map(void)
{
	return mmap(NULL, SPACE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

NOINLINE void allocates(void)
{
	CHURN(1000, 24);
}

NOINLINE void *mutate(void *unused)
{
	allocates();
	sem_post(&ready);
	while (!is_over) {
		CHURN(100, 40);
		pthread_mutex_lock(&lock);
		munmap(map(), SPACE);
		pthread_mutex_unlock(&lock);
		sched_yield();
	}
	return unused;
}

NOINLINE void collect(void)
{
	sigset_t all, saved;
	pid_t snapshot;

	sigfillset(&all);
	CHECK(!pthread_sigmask(SIG_BLOCK, &all, &saved) && map() != MAP_FAILED);
	CHECK(signal(SIGPROF, SIG_IGN) != SIG_ERR);
	if (!(snapshot = _Fork()))
		_exit(0);
	reap(snapshot);
	CHECK(!pthread_sigmask(SIG_SETMASK, &saved, NULL));
}

static void await_all(sem_t *semaphore)
{
	for (int i = 0; i < THREADS; i++)
		CHECK(!sem_wait(semaphore));
}

int main(void)
{
	struct sigaction stops = { .sa_handler = stop, .sa_flags = SA_RESTART };
	pthread_t threads[THREADS];

	sigfillset(&stops.sa_mask);
	CHECK(!sem_init(&stopped, 0, 0) && !sem_init(&ready, 0, 0) && !pipe(gate));
	CHECK(!sigaction(SIGPWR, &stops, NULL));
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(mutate, NULL, 0);
	await_all(&ready);
	for (int i = 0; i <= COLLECTIONS; i++) {
		for (int j = 0; j < THREADS; j++)
			CHECK(!pthread_kill(threads[j], SIGPWR));
		await_all(&stopped);
		if (i == COLLECTIONS)
			_exit(ok());
		collect();
		CHECK(write(gate[1], threads, THREADS) == THREADS);
		await_all(&ready);
		usleep(500);
	}
}
