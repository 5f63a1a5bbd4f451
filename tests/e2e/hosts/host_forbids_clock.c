// Forbids itself the cycle counter, from which the profiler takes its time stamps.
//
// expect-gap: confined
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <sys/prctl.h>

int main(void)
{
	CHURN(10, 8);
	if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
		skip("the counter cannot be forbidden here");
	CHURN(3000000, 8);
	return ok();
}
