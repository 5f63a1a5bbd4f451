// Kills its children before they have run. They allocated nothing, so nothing went unseen.
//
// expect-json: len(processes) == 21
#include "tests/e2e/host.h"

int main(void)
{
	for (int i = 0; i < 20; i++) {
		pid_t child = fork();

		if (child == 0)
			pause();
		CHECK(child > 0 && kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
	}
	return ok();
}
