// Locks all its memory, allocates fast, and then needs most of its limit for itself.
//
// expect: allocs main == 3000001
#include "tests/e2e/host.h"

#include <sys/resource.h>

int main(void)
{
	struct rlimit limit = { 8 * MIB, 8 * MIB };

	if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || mlockall(MCL_FUTURE) != 0)
		skip("memory cannot be locked here");
	CHURN(3000000, 8);
	ALLOC(6 * MIB);
	return ok();
}
