// Threads call exec at the same moment, some in vain, while another allocates.
// Whichever wins, the new program does the same again.
//
// expect: allocs main;generation == 210
#include "tests/e2e/host.h"

enum { GENERATIONS = 20, RACERS = 3 };

static pthread_barrier_t line;
static char *program, next[16];

static void *race(void *unused)
{
	pthread_barrier_wait(&line);
	execl("/", "folder", (char *)NULL);
	for (;;)
		execl(program, program, next, (char *)NULL);
	return unused;
}

static void *fail(void *unused)
{
	pthread_barrier_wait(&line);
	for (;;)
		execl("/", "folder", (char *)NULL);
	return unused;
}

NOINLINE void generation(void)
{
	CHURN(10, 24);
}

int main(int argc, char **argv)
{
	int number = argc > 1 ? atoi(argv[1]) : 0;

	generation();
	if (number == GENERATIONS)
		return ok();
	program = argv[0];
	snprintf(next, sizeof next, "%d", number + 1);
	pthread_barrier_init(&line, NULL, RACERS + 2);
	start(fail, NULL, 0);
	for (int i = 0; i < RACERS; i++)
		start(race, NULL, 0);
	pthread_barrier_wait(&line);
	for (;;)
		CHURN(100, 40);
}
