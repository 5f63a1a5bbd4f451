// Spends CPU time in ways that a timer could lose, or charge to the wrong function.
#include "tests/e2e/host.h"

#include <aio.h>
#include <sys/syscall.h>
#include <threads.h>

#include "tests/e2e/burn.h"

static sigset_t all;

NOINLINE void longer(void)
{
	BURN(600);
}

NOINLINE void shorter(void)
{
	BURN(200);
}

NOINLINE void split(void)
{
	longer();
	shorter();
}

/* The thread's CPU time as the kernel's clock interrupts count it. */
static int64_t ticked_ns(void)
{
	enum { OWN_TICKS_CLOCK = -4 };
	struct timespec now;

	CHECK(clock_gettime(OWN_TICKS_CLOCK, &now) == 0);
	return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

/*
 * Each part is shorter than those interrupts are apart, and of a length that varies. A busy machine
 * starts tasks just after one, so it adds what they have met to a sum.
 */
NOINLINE void *briefly(void *sum_ns)
{
	int64_t before_ns = ticked_ns();

	FOR_CPU_US(400 + rand() % 1000) /* NOLINT */
	SPIN(20000);
	*(int64_t *)sum_ns += ticked_ns() - before_ns;
	return NULL;
}

NOINLINE void short_threads(void)
{
	int64_t ns = 0;

	for (int i = 0; i < 1500; i++)
		join(start(briefly, &ns, 0));
	say("%ld", ns);
}

NOINLINE void blocks_often(void)
{
	int64_t blocked_ns = 0, open_ns = 0;

	for (int i = 0; i < 1000; i++) {
		CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
		briefly(&blocked_ns);
		CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
		briefly(&open_ns);
	}
	say("%ld", open_ns);
}

static void on_signal(int number)
{
	CHECK(number == SIGUSR1);
	BURN(40);
}

NOINLINE void blocks_long(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_mask = all };

	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	for (int i = 0; i < 5; i++) {
		CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
		BURN(40);
		CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
		CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(long)) == 0);
		BURN(40);
		CHECK(syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &all, NULL, sizeof(long)) == 0);
		CHECK(raise(SIGUSR1) == 0);
	}
}

NOINLINE void in_kernel(void)
{
	FOR_CPU_US(2000000)
	{
		void *pages = mmap(NULL, 256 * MIB, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		CHECK(pages != MAP_FAILED && munmap(pages, 256 * MIB) == 0);
	}
}

NOINLINE void allocating(void)
{
	FOR_CPU_US(600000)
	CHURN(10000, 32);
}

NOINLINE int in_c11_thread(void *unused)
{
	shorter();
	return unused ? 0 : -2;
}

NOINLINE void in_libcs_thread(union sigval done)
{
	CHURN(1, 1);
	shorter();
	*(_Atomic bool *)done.sival_ptr = true;
}

NOINLINE void other_threads(void)
{
	static _Atomic bool is_done;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD,
				  .sigev_notify_function = in_libcs_thread,
				  .sigev_value.sival_ptr = &is_done };
	struct aiocb request = { .aio_fildes = STDOUT_FILENO,
				 .aio_buf = "",
				 .aio_sigevent = event };
	thrd_t thread;
	int result;

	CHECK(thrd_create(&thread, in_c11_thread, NULL) == thrd_success);
	CHECK(thrd_join(thread, &result) == thrd_success && result == -2);
	CHECK(aio_write(&request) == 0);
	while (!is_done)
		usleep(1000);
}

NOINLINE void count_timers(void)
{
	FILE *timers = fopen("/proc/self/timers", "r");
	int count = 0;

	if (!timers)
		skip("the kernel does not list timers");
	for (char line[256]; fgets(line, sizeof(line), timers);)
		count += !strncmp(line, "ID:", 3);
	say("%d", count);
}

int main(int argc, char **argv)
{
	sigfillset(&all);
	for (int i = 1; i < argc; i++) {
#define RUN_IF_NAMED(name)           \
	if (!strcmp(argv[i], #name)) \
	name()
		RUN_IF_NAMED(split);
		RUN_IF_NAMED(short_threads);
		RUN_IF_NAMED(blocks_often);
		RUN_IF_NAMED(blocks_long);
		RUN_IF_NAMED(in_kernel);
		RUN_IF_NAMED(allocating);
		RUN_IF_NAMED(other_threads);
		RUN_IF_NAMED(count_timers);
	}
	return ok();
}
