/* locking mutex|read|write THREADS COUNT: prints the nanoseconds that one lock and unlock takes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { THREADS_MAX = 64 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static volatile long shared;
static long count;

static void *use_mutex(void *unused)
{
	for (long i = 0; i < count; i++) {
		pthread_mutex_lock(&mutex);
		shared++;
		pthread_mutex_unlock(&mutex);
	}
	return unused;
}

static void *use_to_read(void *unused)
{
	for (long i = 0; i < count; i++) {
		pthread_rwlock_rdlock(&rwlock);
		(void)shared;
		pthread_rwlock_unlock(&rwlock);
	}
	return unused;
}

static void *use_to_write(void *unused)
{
	for (long i = 0; i < count; i++) {
		pthread_rwlock_wrlock(&rwlock);
		shared++;
		pthread_rwlock_unlock(&rwlock);
	}
	return unused;
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* With 0 threads the main one does the work, and the process never has another. */
int main(int argc, char **argv)
{
	long thread_count = argc == 4 ? strtol(argv[2], NULL, 10) : -1;

	if (thread_count < 0 || thread_count > THREADS_MAX)
		return 2;

	void *(*work)(void *) = !strcmp(argv[1], "read")  ? use_to_read :
				!strcmp(argv[1], "write") ? use_to_write :
							    use_mutex;
	pthread_t threads[THREADS_MAX];
	double start_ns = now_ns();

	count = strtol(argv[3], NULL, 10) / (thread_count ?: 1);
	if (!thread_count)
		work(NULL);
	for (long i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%.2f\n", (now_ns() - start_ns) / (double)(count * (thread_count ?: 1)));
	return 0;
}
