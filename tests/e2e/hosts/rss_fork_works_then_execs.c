// A fork child that becomes large by itself before it calls exec keeps that figure. One that is
// only as large as its parent does not.
//
// expect-json: processes.1.max_rss_bytes >= 50000000
// expect-json: processes.2.max_rss_bytes <= 10000000
#include "tests/e2e/host.h"

static void touch(size_t size)
{
	char *block = ALLOC(size);

	memset(block, 1, size);
	escape(block);
}

int main(void)
{
	pid_t worker = fork();

	if (worker == 0) {
		touch(50 * MIB);
		execl("/bin/true", "true", (char *)NULL);
	}
	reap(worker);
	touch(30 * MIB);
	reap(launch("/bin/true", NULL));
	return ok();
}
