// Built with AddressSanitizer, whose runtime insists on being the first library loaded
// and owns malloc. It only has to run unharmed, with the sanitizer still at work.
//
// build: cc -O1 -g -fsanitize=address {src} -o {out} -pthread
// env: ASAN_OPTIONS=detect_leaks=0
// expect-gap: sanitizer
// expect-json: totals.allocs == null
// flags: reserves-terabytes
#include "tests/e2e/host.h"

int __asan_address_is_poisoned(const volatile void *address);

NOINLINE void *work(void *unused)
{
	CHURN(1000, 100);
	char *block = ALLOC(24);
	CHECK(!__asan_address_is_poisoned(block + 23) && __asan_address_is_poisoned(block + 24));
	free(block);
	return unused;
}

int main(void)
{
	work(NULL);
	join(start(work, NULL, 0));
	return ok();
}
