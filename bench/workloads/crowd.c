/* crowd THREADS: that many threads, all alive at once, each of which allocates a little. */
#include <pthread.h>
#include <stdlib.h>

enum { BLOCKS = 200, STACK_SIZE = 64 << 10 };

static pthread_barrier_t all_started;

static void *work(void *unused)
{
	for (int i = 0; i < BLOCKS; i++) {
		void *volatile block = malloc(16 + i);

		free(block);
	}
	pthread_barrier_wait(&all_started);
	return unused;
}

int main(int argc, char **argv)
{
	int count = argc == 2 ? atoi(argv[1]) : 0;
	pthread_attr_t small;

	if (count < 1 || pthread_barrier_init(&all_started, NULL, count))
		return 2;

	pthread_t *threads = calloc(count, sizeof(*threads));

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, work, NULL))
			return 1;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
