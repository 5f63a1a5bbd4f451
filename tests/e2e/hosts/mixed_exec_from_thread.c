// The first thread has ended, and another calls exec inside a zone, in a handler, while the rest
// allocate, start threads and hold a lock inside zones of their own. Each program does so anew.
//
// expect: allocs replace_program == 500
// expect: live-bytes replace_program == 20000
// expect: allocs last_program == 7
#include "tests/e2e/host.h"

#include <stdatomic.h>

#include "agent/prof.h"

enum { PROGRAMS = 5, WORKERS = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int rounds;
static char *arguments[3], countdown[2];
static pthread_t first_thread;

static void *pass_by(void *unused)
{
	PROF_ZONE("passing");
	CHURN(10, 16);
	return unused;
}

static void *work(void *unused)
{
	PROF_ZONE("working");
	for (pthread_t passer;; rounds++) {
		pthread_mutex_lock(&lock);
		CHURN(100, 64);
		pthread_mutex_unlock(&lock);
		/* It fails while another thread is in exec. */
		if (pthread_create(&passer, NULL, pass_by, NULL) == 0)
			join(passer);
	}
	return unused;
}

static void exec_in_handler(int number)
{
	(void)number;
	execve(arguments[0], arguments, environ);
	CHECK(!"exec has failed");
}

static NOINLINE void *replace_program(void *unused)
{
	struct sigaction action = { .sa_handler = exec_in_handler, .sa_flags = SA_NODEFER };
	PROF_ZONE("replacing");

	join(first_thread);
	while (rounds < 20)
		sched_yield();
	LEAK(100, 40);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	return unused;
}

static NOINLINE int last_program(void)
{
	CHURN(7, 8);
	return ok();
}

int main(int argc, char **argv)
{
	int left = argc > 1 ? atoi(argv[1]) : PROGRAMS;

	if (!left)
		return last_program();
	countdown[0] = (char)('0' + left - 1);
	arguments[0] = argv[0];
	arguments[1] = countdown;
	first_thread = pthread_self();
	for (int i = 0; i < WORKERS; i++)
		start(work, NULL, 0);
	start(replace_program, NULL, 0);
	pthread_exit(NULL);
}
