// Prints each signal's action as it sets them in every way, and again after exec. It resets them
// all, as daemons do, also past libc, where only a signal that is ignored by default is harmless.
//
// build: cc -O2 -g -Wno-deprecated-declarations {src} -o {out} -pthread
// expect: cpu main;after_reset >= 100000000
// expect: cpu main;after_exec >= 100000000
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <sys/syscall.h>

#include "tests/e2e/burn.h"
#include "tests/e2e/processor.h"

static volatile sig_atomic_t handled;

static void on_signal(int number)
{
	handled += number;
}

static const char *name_of(sighandler_t handler)
{
	return handler == SIG_DFL   ? "default" :
	       handler == SIG_IGN   ? "ignored" :
	       handler == SIG_ERR   ? "error" :
	       handler == on_signal ? "handled" :
				      "unknown";
}

static void show(int number, const char *step, sighandler_t old)
{
	struct sigaction now = { 0 };
	int result = sigaction(number, NULL, &now);

	say("%d, %s: was %s, is %s; %d, flags %x, mask %lx, restorer %d", number, step,
	    name_of(old), name_of(now.sa_handler), result, now.sa_flags,
	    *(unsigned long *)&now.sa_mask, SETS_RESTORER && now.sa_restorer);
}

static void set_in_every_way(int number)
{
	struct sigaction on_stack = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	struct sigaction first = { 0 };

	sigaddset(&on_stack.sa_mask, SIGINT);
	show(number, "at first", SIG_DFL);
	sigaction(number, &on_stack, &first);
	show(number, "sigaction", first.sa_handler);
	show(number, "signal", signal(number, on_signal));
	show(number, "ssignal", ssignal(number, SIG_DFL));
	show(number, "sigset", sigset(number, on_signal));
	show(number, "sysv_signal", sysv_signal(number, on_signal));
	show(number, "sigignore", sigignore(number) ? SIG_ERR : SIG_DFL);
	sigaction(number, &first, NULL);
	show(number, "restored", SIG_DFL);
}

/* As a runtime does that puts its handler in front of the one that it finds. */
static void chain_past_libc(void)
{
	sighandler_t found[4];

	CHECK(signal(SIGUSR1, on_signal) != SIG_ERR);
	CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, found, sizeof(long)) == 0);
	CHECK(signal(SIGUSR1, _exit) == on_signal);
	found[0](SIGUSR1);
	CHECK(signal(SIGUSR1, found[0]) == _exit && raise(SIGUSR1) == 0 && handled == 2 * SIGUSR1);
}

/* Handlers that are made at run time, as for a foreign function interface, have no limit. */
static void set_many_handlers(void)
{
	const char *first = guarded_stack(4096);

	CHECK(signal(SIGUSR2, (sighandler_t)first) == SIG_DFL);
	for (const char *next = first + 1; next < first + 1000; next++)
		CHECK(signal(SIGUSR2, (sighandler_t)next) == (sighandler_t)(next - 1));
}

/* libc's handlers for its own two signals stay. */
static void reset_past_libc(void)
{
	for (int number = 1; number < NSIG; number++)
		if (number <= SIGSYS || number >= SIGRTMIN)
			syscall(SYS_rt_sigaction, number, (long[4]){ 0 }, NULL, sizeof(long));
}

NOINLINE void after_reset(void)
{
	BURN(200);
}

NOINLINE void after_exec(void)
{
	BURN(200);
}

/* A terminal sends it to programs that have never heard of it. */
static void sleep_through_resize(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH };
	timer_t timer;

	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	CHECK(timer_settime(timer, 0, &(struct itimerspec){ { 0, 1000000 }, { 0, 1000000 } },
			    NULL) == 0);
	CHECK(usleep(20000) == 0 && timer_delete(timer) == 0);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		for (int number = 1; number < NSIG; number++)
			show(number, "after exec", SIG_DFL);
		after_exec();
		reset_past_libc();
		BURN(30);
		return ok();
	}
	for (int number = -1; number <= NSIG; number++)
		set_in_every_way(number);

	for (int number = 1; number < NSIG; number++)
		signal(number, on_signal);
	BURN(30);
	CHECK(handled == 0);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	after_reset();
	sleep_through_resize();
	chain_past_libc();
	set_many_handlers();

	CHECK(signal(SIGURG, SIG_IGN) == SIG_DFL);
	execl(argv[0], argv[0], "again", (char *)NULL);
	return 1;
}
