// Daemonizes by a double fork. Work done while the original process lives must be
// counted; the daemon then outlives it and must finish whether or not anyone still records.
//
// expect: live-bytes main;daemon_starts == 12000
// expect-json: len(processes) == 3
// allow-gap: outlived
#include "tests/e2e/host.h"

NOINLINE void daemon_starts(void)
{
	LEAK(40, 300);
}
NOINLINE void daemon_goes_on(void)
{
	CHURN(400000, 50);
}

int main(void)
{
	int ready[2], original_alive[2];
	char byte = 0;
	CHECK(pipe(ready) == 0 && pipe(original_alive) == 0);
	pid_t middle = fork();
	CHURN(1, 16);
	if (middle != 0) {
		close(ready[1]);
		reap(middle);
		CHECK(read(ready[0], &byte, 1) == 1);
		return 0;
	}
	CHECK(setsid() > 0);
	if (fork() != 0)
		_exit(0);

	alarm(25); /* it has left the process group, so nobody else would end a hang */
	CHECK(chdir("/") == 0);
	close(original_alive[1]);
	daemon_starts();
	CHECK(write(ready[1], &byte, 1) == 1);
	CHECK(read(original_alive[0], &byte, 1) == 0);
	usleep(200000);
	daemon_goes_on();
	return ok();
}
