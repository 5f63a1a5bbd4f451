// A thread allocates with a cancellation pending. malloc is no cancellation point, so the
// profiler must not reach one inside it; the thread then unwinds through a cleanup handler.
//
// expect: allocs cancelled;while_pending == 200000
// expect: live-bytes on_cancel == 90
// expect: allocs cancelled;owned_block == 1
// expect: live-allocs owned_block == 0
// expect: allocs main;afterwards == 10
#include "tests/e2e/host.h"

static int completed;

NOINLINE void *owned_block(void)
{
	return ALLOC(500);
}
NOINLINE void while_pending(void)
{
	CHURN(200000, 48);
	completed = 1;
}
NOINLINE void on_cancel(void *block)
{
	free(block);
	LEAK(3, 30);
}
NOINLINE void afterwards(void)
{
	CHURN(10, 48);
}

NOINLINE void *cancelled(void *unused)
{
	CHECK(pthread_cancel(pthread_self()) == 0);
	pthread_cleanup_push(on_cancel, owned_block());
	while_pending();
	pthread_testcancel();
	pthread_cleanup_pop(0);
	return unused;
}

int main(void)
{
	CHECK(join(start(cancelled, NULL, 0)) == PTHREAD_CANCELED);
	CHECK(completed);
	afterwards();
	return ok();
}
