// Reaps with wait() until none is left and counts SIGCHLD. A collector started as the
// program's child would be reaped as a stranger or waited for forever.
//
// expect: allocs main;in_child == 30
// expect-json: len(processes) == 4
#include "tests/e2e/host.h"

static volatile sig_atomic_t notices;
static void on_child(int number)
{
	(void)number;
	notices++;
}

NOINLINE void in_child(void)
{
	CHURN(10, 100);
}

int main(void)
{
	struct sigaction action = { .sa_handler = on_child, .sa_flags = SA_RESTART };
	CHECK(sigaction(SIGCHLD, &action, NULL) == 0);
	CHURN(10, 100);
	CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
	for (int i = 1; i <= 3; i++) {
		int status;
		pid_t pid = fork();
		if (pid == 0) {
			in_child();
			CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
			exit(i);
		}
		CHECK(wait(&status) == pid && WIFEXITED(status) && WEXITSTATUS(status) == i);
	}
	CHECK(wait(NULL) == -1 && errno == ECHILD && notices == 3);
	return ok();
}
