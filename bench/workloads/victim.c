/* Allocates in three threads, contends for a lock, forks and execs. Prints a sum of all that it
 * has stored, which is the same for the same number of rounds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 2, SLOTS = 256, STEPS = 5000, EXIT_CODE = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long sum;

static void *work(void *unused)
{
	unsigned char *blocks[SLOTS] = { 0 };

	for (unsigned step = 0; step < STEPS + SLOTS; step++) {
		unsigned char **block = &blocks[step % SLOTS];
		size_t size = 1 + step * 37 % 900;

		pthread_mutex_lock(&lock);
		sum += *block ? **block : 0;
		free(*block);
		pthread_mutex_unlock(&lock);
		*block = step < STEPS ? memset(malloc(size), (int)step, size) : NULL;
	}
	return unused;
}

static void run_child(const char *program)
{
	int status = -1;
	pid_t child = fork();

	if (child == 0) {
		work(NULL);
		execl(program, program, NULL);
		_exit(1);
	}
	waitpid(child, &status, 0);
	sum += (unsigned)status;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	for (int round = argc > 1 ? atoi(argv[1]) : 0; round > 0; round--) {
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, work, NULL);
		work(NULL);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		run_child(argv[0]);
	}
	if (argc > 1)
		printf("%lu\n", sum);
	return EXIT_CODE;
}
