// Has more threads than it may have timers, and then wants timers of its own. The limit counts all
// of a user's processes, so it begins with a user namespace of its own.
//
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <sched.h>
#include <sys/resource.h>

enum { LIMIT = 32, THREADS = 2 * LIMIT };
static pthread_barrier_t everyone;

static void *member(void *unused)
{
	pthread_barrier_wait(&everyone);
	pthread_barrier_wait(&everyone);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	timer_t timer;

	if (argc == 1) {
		if (unshare(CLONE_NEWUSER) ||
		    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ LIMIT, LIMIT }))
			skip("user namespaces are not available");
		execl(argv[0], argv[0], "limited", (char *)NULL);
		return 1;
	}
	pthread_barrier_init(&everyone, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(member, NULL, 64 * KIB);
	pthread_barrier_wait(&everyone);
	for (int i = 0; i < LIMIT / 2; i++)
		if (timer_create(CLOCK_MONOTONIC, NULL, &timer))
			say("no timer %d", i);
	pthread_barrier_wait(&everyone);
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
	return ok();
}
