// A timer's handler switches among fibers, and so suspends them in the middle of hooks, while they
// map memory inside zones. Other threads do the same until they are cancelled asynchronously.
//
// build: cc -O2 -g {src} -o {out} -pthread -Wl,-z,now
// expect: mapped-bytes keeps_a_page == 32768
// expect: allocs main;afterwards == 1000
// allow-gap: unbalanced
#include "tests/e2e/host.h"

#include <sys/time.h>
#include <ucontext.h>

#include "agent/prof.h"

enum { FIBERS = 8, SWITCHES = 400, VICTIMS = 20, STACK_SIZE = 64 * KIB, PAGE = 4096 };

static ucontext_t scheduler, fibers[FIBERS];
static volatile sig_atomic_t current = -1, has_worked[FIBERS], victim_has_worked;

static void work(void)
{
	PROF_ZONE("work");

	for (int i = 0; i < 20; i++)
		prof_counter("step", i);
	munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

static NOINLINE void keeps_a_page(void)
{
	CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void fiber_main(int id)
{
	current = id;
	for (keeps_a_page();; has_worked[id] = true)
		work();
}

static void preempt(int number)
{
	int id = current, saved_errno = errno;

	(void)number;
	if (id < 0 || !has_worked[id])
		return;
	current = -1;
	swapcontext(&fibers[id], &scheduler);
	current = id;
	errno = saved_errno;
}

static void *victim(void *unused)
{
	/* NOLINTNEXTLINE(cert-pos47-c): that is what is tested. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;; victim_has_worked = true)
		work();
	return unused;
}

static NOINLINE void afterwards(void)
{
	CHURN(1000, 24);
}

int main(void)
{
	signal(SIGALRM, preempt);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (int id = 0; id < FIBERS; id++) {
		getcontext(&fibers[id]);
		fibers[id].uc_stack =
			(stack_t){ .ss_sp = guarded_stack(STACK_SIZE), .ss_size = STACK_SIZE };
		makecontext(&fibers[id], (action)fiber_main, 1, id);
	}
	for (int i = 0; i < SWITCHES; i++) {
		prof_fiber_enter("green", (uint64_t)i % FIBERS);
		swapcontext(&scheduler, &fibers[i % FIBERS]);
		prof_fiber_leave();
	}
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	for (int i = 0; i < VICTIMS; i++) {
		victim_has_worked = false;

		pthread_t thread = start(victim, NULL, 0);

		while (!victim_has_worked)
			usleep(100);
		CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
	}
	afterwards();
	return ok();
}
