// Runs a program under tight hard limits: 8 descriptors, 256 MiB of address space, and no
// file growth, so sizing a shared memory file raises SIGXFSZ. It still needs 128 MiB itself.
//
// expect: allocs main;limited == 50001
// expect: peak-bytes limited == 134217728
// expect: allocs limited_thread == 400
#include "tests/e2e/host.h"

#include <malloc.h>
#include <sys/resource.h>

NOINLINE void limited(void)
{
	CHURN(50000, 64);
	CHURN(1, 128 * MIB);
}

NOINLINE void *limited_thread(void *unused)
{
	CHURN(100, 64);
	return unused;
}

static void limit(int resource, rlim_t value)
{
	CHECK(setrlimit(resource, &(struct rlimit){ value, value }) == 0);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		limit(RLIMIT_NOFILE, 8);
		limit(RLIMIT_FSIZE, 0);
		limit(RLIMIT_AS, 256 * MIB);
		execl(argv[0], argv[0], "limited", (char *)NULL);
		return 1;
	}
	mallopt(M_ARENA_MAX, 1);
	for (int i = 0; i < 4; i++)
		join(start(limited_thread, NULL, 256 * KIB));
	limited();
	return ok();
}
