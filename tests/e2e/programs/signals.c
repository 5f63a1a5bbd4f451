// Prints the number of each signal that it gets, lowest first. SIGRTMAX ends it.
#include "tests/e2e/host.h"

int main(void)
{
	sigset_t signals;
	int number = 0;

	sigfillset(&signals);
	sigdelset(&signals, SIGCONT);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	say("ready");
	while (sigwait(&signals, &number) == 0 && number != SIGRTMAX)
		say("%d", number);
	return ok();
}
