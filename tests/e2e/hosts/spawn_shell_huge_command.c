// Gives system() a command that only just fits in one argument, which leaves the profiler no room.
//
// expect-gap: shell
// allow-gap: unannounced
#include "tests/e2e/host.h"

int main(void)
{
	static char command[128 * KIB];

	memset(command, ' ', sizeof(command) - 1);
	memcpy(command, "exit 5", strlen("exit 5"));
	CHECK(system(command) == W_EXITCODE(5, 0));
	return ok();
}
