/* handoff BLOCKS: one thread allocates, and another frees what it gets through a pipe. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A batch fits PIPE_BUF, so each read gets a whole one. */
enum { BATCH = 512 };

static int ends[2];

static void *consume(void *unused)
{
	for (void *batch[BATCH]; read(ends[0], batch, sizeof(batch)) > 0;)
		for (int i = 0; i < BATCH; i++)
			free(batch[i]);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t consumer;
	void *batch[BATCH];

	if (argc != 2 || pipe(ends) || pthread_create(&consumer, NULL, consume, NULL))
		return 2;
	for (long left = atol(argv[1]); left > 0; left -= BATCH) {
		for (int i = 0; i < BATCH; i++)
			batch[i] = malloc(16 + i % 100);
		if (write(ends[1], batch, sizeof(batch)) < 0)
			return 1;
	}
	close(ends[1]);
	return pthread_join(consumer, NULL);
}
