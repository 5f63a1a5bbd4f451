// One thread names itself and starts another, which it names too; a third uses prctl. The capture
// must say who started each, and from where.
//
// expect-json: len(processes.0.threads) == 4
// expect-json: processes.0.threads.0.created_by == null
// expect-json: processes.0.threads.1.name == "manager"
// expect-json: processes.0.threads.1.created_by.function == "hires_manager"
// expect-json: processes.0.threads.2.name == "worker"
// expect-json: processes.0.threads.2.created_by.function == "manager"
// expect-json: processes.0.threads.2.totals.allocs == 25
// expect-json: processes.0.threads.3.name == "loner"
// expect-json: processes.0.threads.3.created_by.function == "main"
// expect-json: processes.0.threads.3.totals.allocs == 35
#include "tests/e2e/host.h"

#include <sys/prctl.h>

static pthread_barrier_t meeting;

NOINLINE void *worker(void *unused)
{
	CHURN(25, 10);
	pthread_barrier_wait(&meeting);
	return unused;
}

NOINLINE void *manager(void *unused)
{
	pthread_t thread;

	CHECK(pthread_setname_np(pthread_self(), "manager") == 0);
	CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
	CHECK(pthread_setname_np(thread, "worker") == 0);
	CHECK(pthread_setname_np(thread, "a name that is refused as too long") == ERANGE);
	pthread_barrier_wait(&meeting);
	join(thread);
	return unused;
}

NOINLINE void *loner(void *unused)
{
	CHURN(35, 10);
	CHECK(prctl(PR_SET_NAME, "loner") == 0);
	return unused;
}

NOINLINE void hires_manager(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, manager, NULL) == 0);
	join(thread);
}

int main(void)
{
	pthread_t thread;

	pthread_barrier_init(&meeting, NULL, 2);
	hires_manager();
	CHECK(pthread_create(&thread, NULL, loner, NULL) == 0);
	join(thread);
	return ok();
}
