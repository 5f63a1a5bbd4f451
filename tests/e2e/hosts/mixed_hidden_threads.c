// libc starts threads of its own for timers and asynchronous reads, past pthread_create and with
// all signals blocked. They fork, with fork handlers that allocate, and one calls exit after main's
// end.
//
// expect: allocs notified == 200
// expect: allocs in_child == 20
// expect: allocs at_fork == 60
// expect: allocs at_exit == 3
// expect-json: len(processes) == 21
#include "tests/e2e/host.h"

#include <aio.h>
#include <semaphore.h>

enum { ROUNDS = 10 };

static sem_t done;

NOINLINE void at_fork(void)
{
	CHURN(1, 24);
}

NOINLINE void in_child(void)
{
	CHURN(1, 24);
}

NOINLINE void notified(void)
{
	CHURN(10, 40);
}

NOINLINE void at_exit(void)
{
	CHURN(3, 56);
	ok();
}

static void notify(union sigval is_last)
{
	pid_t child;

	if (is_last.sival_int)
		exit(0);
	notified();
	if (!(child = fork())) {
		in_child();
		_exit(0);
	}
	reap(child);
	sem_post(&done);
}

static void set_timer(struct sigevent event)
{
	timer_t timer;

	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK(!timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL));
}

/* Before any library's constructor, so these run on the other side of a preload's handlers. */
static void register_early(void)
{
	pthread_atfork(at_fork, at_fork, at_fork);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_early;

int main(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify };
	static char byte;

	CHECK(!sem_init(&done, 0, 0) && !atexit(at_exit));
	for (int i = 0; i < ROUNDS; i++) {
		struct aiocb request = { .aio_buf = &byte, .aio_nbytes = 1, .aio_sigevent = event };

		set_timer(event);
		CHECK(!aio_read(&request) && !sem_wait(&done) && !sem_wait(&done));
	}
	event.sigev_value.sival_int = true;
	set_timer(event);
	pthread_exit(NULL);
}
