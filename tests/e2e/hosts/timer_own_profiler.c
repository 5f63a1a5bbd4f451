// Profiles itself, by the process's timer and then by a thread's. Both run out on the same clock
// interrupt as any other CPU timer. The signals must reach the busy thread, not the sleeping one.
//
// expect: cpu main;under_process_timer >= 250000000
// expect: cpu main;without_deferring >= 250000000
// expect: cpu main;under_thread_timer >= 250000000
#include "tests/e2e/host.h"

#include "tests/e2e/burn.h"
#include "tests/e2e/processor.h"
#include <poll.h>
#include <sys/time.h>

extern const char __executable_start[], __etext[];
static _Atomic int ticks, ticks_in_program, strays;
static int wake[2];
static _Atomic bool has_started;

static void on_tick(int number, siginfo_t *info, void *context)
{
	const char *address = (const char *)INTERRUPTED_AT(context);

	CHECK(info->si_code == (number == SIGPROF ? SI_KERNEL : SI_TIMER));
	ticks++;
	strays += gettid() != getpid();
	ticks_in_program += address >= __executable_start && address < __etext;
}

static void *sleeper(void *unused)
{
	has_started = true;
	while (poll(&(struct pollfd){ .fd = wake[0], .events = POLLIN }, 1, -1) != 1)
		CHECK(errno == EINTR);
	return unused;
}

/* Reads the clock seldom, so that next to all of the time is in this program's own code. */
#define DEFINE_WORK(name)                                               \
	NOINLINE void name(void)                                        \
	{                                                               \
		ticks = ticks_in_program = 0;                           \
		FOR_CPU_US(400000)                                      \
		SPIN(20000000);                                         \
		CHECK(ticks >= 5 && ticks_in_program >= ticks * 3 / 4); \
	}
DEFINE_WORK(under_process_timer)
DEFINE_WORK(without_deferring)
DEFINE_WORK(under_thread_timer)

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	struct itimerspec often = { { 0, 1000000 }, { 0, 1000000 } };
	timer_t timer;

	CHECK(pipe(wake) == 0);

	pthread_t thread = start(sleeper, NULL, 0);

	/* Until it sleeps, it has its own share of the signals. */
	while (!has_started)
		usleep(1000);
	BURN(20);
	CHECK(sigaction(SIGPROF, &action, NULL) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL) == 0);
	under_process_timer();
	action.sa_flags |= SA_NODEFER;
	CHECK(sigaction(SIGPROF, &action, NULL) == 0);
	without_deferring();
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL) == 0);

	event._sigev_un._tid = gettid();
	CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
	CHECK(timer_settime(timer, 0, &often, NULL) == 0);
	under_thread_timer();
	/* Of some 200. Now and then this thread is still in a handler, and so is passed over. */
	CHECK(strays <= 10);
	CHECK(timer_delete(timer) == 0 && write(wake[1], "", 1) == 1);
	join(thread);
	return ok();
}
