// Asks for the alternate stack and has none, so its handler has all the room of the thread's own.
#include "tests/e2e/host.h"

static void on_signal(int number)
{
	char large[1 * MIB];

	memset(large, number, sizeof(large));
	escape(large);
}

static void *raise_it(void *unused)
{
	raise(SIGUSR1);
	return unused;
}

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	raise_it(NULL);
	join(start(raise_it, NULL, 64 * KIB + 2 * MIB));
	return ok();
}
