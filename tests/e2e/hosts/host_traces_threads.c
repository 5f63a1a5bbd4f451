// Traces a child with threads, as a debugger does, and so waits for each thread as for a process.
//
// expect-json: len(processes) == 2
#include "tests/e2e/host.h"

#include <sys/ptrace.h>

static void *idle(void *unused)
{
	return unused;
}

int main(void)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
			_exit(0);
		raise(SIGSTOP);
		for (int i = 0; i < 4; i++)
			join(start(idle, NULL, 0));
		_exit(0);
	}
	for (pid_t id; (id = waitpid(-1, &status, __WALL)) > 0;) {
		ptrace(PTRACE_SETOPTIONS, id, NULL, PTRACE_O_TRACECLONE);
		ptrace(PTRACE_CONT, id, NULL, NULL);
	}
	return ok();
}
