// A server whose threads and processes come and go, and which does the same each time it runs.
// Each line of input is a number of rounds or a word, and is answered with "done".
#include "tests/e2e/host.h"

#include <sys/prctl.h>

#include "agent/prof.h"

enum { CACHED = 50, SPIKE_ROUND = 3, SPIKE_BLOCKS = 500, FORK_EVERY = 8, EXEC_EVERY = 24 };

static void *volatile cache[CACHED], *volatile spiked[SPIKE_BLOCKS], *volatile lost;
static char slab[CACHED + 1][64];
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void scratch(unsigned depth, unsigned path)
{
	if (!depth)
		CHURN(1, 16 + path * 100);
	else if (path & 1)
		scratch(depth - 1, path / 2), lost = NULL;
	else
		scratch(depth - 1, path / 2), opaque(slab);
}

/* Blocks outlive their thread, and are freed by another. */
NOINLINE void remember(unsigned round)
{
	PROF_ZONE("remember");
	free(cache[round % CACHED]);
	cache[round % CACHED] = malloc(1000 + round % 13);
	if (round > CACHED)
		prof_pool_free("slab", slab, slab[round % CACHED]);
	prof_pool_alloc("slab", slab, slab[round % CACHED], 40 + round % 7);
}

NOINLINE void borrow(void)
{
	prof_pool_alloc("slab", slab, slab[CACHED], 5);
	prof_pool_free("slab", slab, slab[CACHED]);
}

NOINLINE void spike(void)
{
	for (unsigned i = 0; i < SPIKE_BLOCKS; i++)
		spiked[i] = malloc(4000);
	for (unsigned i = 0; i < SPIKE_BLOCKS; i++)
		free(spiked[i]), spiked[i] = NULL;
}

NOINLINE void lose(void)
{
	lost = malloc(111);
	lost = NULL;
}

NOINLINE void *work(void *argument)
{
	unsigned round = *(unsigned *)argument;

	CHECK(prctl(PR_SET_NAME, round % 2 ? "odd" : "even") == 0);
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	for (unsigned path = 0; path < 32; path++)
		scratch(5, path);
	remember(round);
	borrow();
	if (round % 10 == 1)
		lose();
	if (round == SPIKE_ROUND)
		spike();
	return NULL;
}

NOINLINE void child(char *program, unsigned round)
{
	CHURN(1, round == FORK_EVERY ? 500000 : 5000);
	borrow();
	if (round % EXEC_EVERY == 0)
		execl(program, program, "helper", NULL);
	exit(0);
}

NOINLINE void run_round(char *program, unsigned round)
{
	PROF_ZONE("round");
	pthread_mutex_lock(&gate);
	pthread_t thread = start(work, &round, 0);
	pthread_mutex_unlock(&gate);
	join(thread);
	if (round % FORK_EVERY == 0 && !fork())
		child(program, round);
	wait(NULL);
}

NOINLINE void visit(void)
{
	static void *volatile previous;

	for (unsigned i = 0; i < 2000; i++) {
		prof_fiber_enter("visitor", 1);
		free(previous);
		previous = malloc(24);
		prof_fiber_end(1);
	}
}

int main(int argc, char **argv)
{
	char line[64];

	if (argc > 1) {
		scratch(2, 1);
		return 0;
	}
	setvbuf(stdin, NULL, _IONBF, 0);
	prof_counter("limit", 7);
	prof_mark("start");
	prof_zone_begin("serve");
	say("%d", getpid());
	for (unsigned round = 0; fgets(line, sizeof(line), stdin); say("done")) {
		if (!strcmp(line, "pause\n"))
			prof_pause();
		if (!strcmp(line, "resume\n"))
			prof_resume();
		if (!strcmp(line, "begin\n"))
			prof_frame("slow"), prof_span_begin("slow", 1), prof_flow_begin("slow", 1);
		if (!strcmp(line, "end\n"))
			prof_flow_end("slow", 1), prof_span_end("slow", 1), prof_frame("slow");
		if (!strcmp(line, "visit\n"))
			visit();
		for (unsigned i = 0; i < 1000 && !strcmp(line, "tick\n"); i++)
			prof_counter("noise", (double)random() / 7);
		for (long count = atol(line); count > 0; count--)
			run_round(argv[0], ++round);
	}
	prof_zone_end();
	return 0;
}
