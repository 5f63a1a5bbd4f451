// Locks are used before any constructor, on the smallest stacks, in signal handlers that interrupt
// a wait or an allocation, and in the child of a handler that forked in the middle of a wait.
// expect-json: len(processes) == 2
// expect: lock-wait wait_through_fork >= 1
#include "tests/e2e/host.h"

#include <limits.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 20000, SIGNALS = 2000 };

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static long outer_count, inner_count;
static atomic_long rounds, handled;
static atomic_bool is_over;
static _Atomic pid_t child = -1;

static void lock_early(void)
{
	CHECK(pthread_mutex_lock(&outer) == 0 && pthread_mutex_unlock(&outer) == 0);
	CHECK(pthread_rwlock_wrlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
}

__attribute__((section(".preinit_array"), used)) static void (*early)(void) = lock_early;

static void count_in_handler(int number)
{
	(void)number;
	pthread_mutex_lock(&inner);
	inner_count++;
	sched_yield();
	pthread_mutex_unlock(&inner);
	handled++;
}

static void *work(void *unused)
{
	for (; !is_over; rounds++) {
		pthread_mutex_lock(&outer);
		outer_count++;
		CHURN(1, 16);
		pthread_mutex_unlock(&outer);
	}
	return unused;
}

static void fork_in_handler(int number)
{
	(void)number;
	child = _Fork();
	if (child == 0)
		pthread_mutex_init(&outer, NULL);
}

static NOINLINE void *wait_through_fork(void *unused)
{
	CHECK(pthread_mutex_lock(&outer) == 0 && pthread_mutex_unlock(&outer) == 0);
	if (child == 0)
		_exit(0);
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];

	signal(SIGUSR1, count_in_handler);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(work, NULL, PTHREAD_STACK_MIN * 2);
	for (int i = 0; i < SIGNALS || rounds < ROUNDS; i++) {
		pthread_kill(threads[i % THREADS], SIGUSR1);
		if (i % THREADS == 0)
			usleep(10);
	}
	is_over = true;
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	CHECK(outer_count == rounds && inner_count == handled);

	signal(SIGUSR2, fork_in_handler);
	pthread_mutex_lock(&outer);
	threads[0] = start(wait_through_fork, NULL, 0);
	while (__atomic_load_n(&outer.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
	pthread_kill(threads[0], SIGUSR2);
	while (child < 0)
		usleep(1000);
	reap(child);
	pthread_mutex_unlock(&outer);
	join(threads[0]);
	return ok();
}
