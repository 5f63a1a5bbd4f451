// Enters a new user and network namespace, which the kernel allows only to a process with
// one thread. Afterwards its user id is unmapped and abstract sockets are out of reach.
//
// expect: allocs main;outside == 100
// expect: allocs main;inside == 200
// expect: allocs thread_inside == 300
#include "tests/e2e/host.h"

#include <sched.h>

NOINLINE void outside(void)
{
	CHURN(100, 64);
}
NOINLINE void inside(void)
{
	CHURN(200, 64);
}
NOINLINE void *thread_inside(void *unused)
{
	CHURN(300, 64);
	return unused;
}

int main(void)
{
	outside();
	if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
		skip(errno == EINVAL ? "unshare refused: more than one thread" :
				       "no user namespaces here");
	inside();
	join(start(thread_inside, NULL, 0));
	return ok();
}
