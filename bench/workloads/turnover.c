/*
 * A server whose threads and processes come and go, and which allocates the same each time it runs.
 * Each line of input is "ROUNDS PAUSE_US", and is answered with "done".
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noipa))

enum { CACHED = 50, SPIKE_ROUND = 20, SPIKE_BLOCKS = 2000, FORK_EVERY = 4, EXEC_EVERY = 12 };

static void *cache[CACHED];
static void *volatile sink;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static SITE void scratch(unsigned depth, unsigned path)
{
	if (!depth)
		free(sink = malloc(16 + path % 7 * 100));
	else if (path & 1)
		scratch(depth - 1, path / 2), sink = cache;
	else
		scratch(depth - 1, path / 2), sink = NULL;
}

/* A block outlives its thread, and is freed by another. */
static SITE void remember(unsigned round)
{
	free(cache[round % CACHED]);
	cache[round % CACHED] = malloc(1000 + round % 13);
	sink = NULL;
}

static SITE void spike(void)
{
	static void *volatile blocks[SPIKE_BLOCKS];

	for (unsigned i = 0; i < SPIKE_BLOCKS; i++)
		blocks[i] = memset(malloc(4000), 1, 4000);
	for (unsigned i = 0; i < SPIKE_BLOCKS; i++)
		free(blocks[i]);
}

static SITE void *work(void *argument)
{
	unsigned round = *(unsigned *)argument;

	pthread_setname_np(pthread_self(), round % 2 ? "odd" : "even");
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	for (unsigned path = 0; path < 128; path++)
		scratch(7, path);
	remember(round);
	munmap(mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 16);
	if (round == SPIKE_ROUND)
		spike();
	return NULL;
}

static SITE void child(const char *program, unsigned round)
{
	free(sink = malloc(round == 2 * SPIKE_ROUND ? 500000 : 5000));
	sink = malloc(300);
	sink = NULL;
	if (round % EXEC_EVERY == 0)
		execl(program, program, "helper", NULL);
	exit(0);
}

static SITE void run_round(const char *program, unsigned round, unsigned pause_us)
{
	pthread_t thread;

	pthread_mutex_lock(&gate);
	if (pthread_create(&thread, NULL, work, &round))
		abort();
	usleep(pause_us);
	pthread_mutex_unlock(&gate);
	pthread_join(thread, NULL);
	if (round % FORK_EVERY == 0 && !fork())
		child(program, round);
	wait(NULL);
}

int main(int argc, char **argv)
{
	char line[64], *rest;

	if (argc > 1) {
		scratch(2, 1);
		return 0;
	}
	setvbuf(stdin, NULL, _IONBF, 0);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	for (unsigned round = 0; fgets(line, sizeof(line), stdin);
	     write(STDOUT_FILENO, "done\n", 5)) {
		unsigned long count = strtoul(line, &rest, 10), pause_us = strtoul(rest, NULL, 10);

		while (count--)
			run_round(argv[0], ++round, (unsigned)pause_us);
	}
	return 0;
}
