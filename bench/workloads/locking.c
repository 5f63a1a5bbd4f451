/*
 * locking mutex|read|write THREADS COUNT prints the nanoseconds that a lock and unlock takes: in
 * the first thread's best batch, which no other process has interrupted, and over the whole run.
 */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/workloads/now.h"

enum { THREADS_MAX = 64, BATCH = 10000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static volatile long shared;
static void (*run_batch)(void);
static long batches;

static void use_mutex(void)
{
	for (int i = 0; i < BATCH; i++) {
		pthread_mutex_lock(&mutex);
		shared++;
		pthread_mutex_unlock(&mutex);
	}
}

static void use_to_read(void)
{
	for (int i = 0; i < BATCH; i++) {
		pthread_rwlock_rdlock(&rwlock);
		(void)shared;
		pthread_rwlock_unlock(&rwlock);
	}
}

static void use_to_write(void)
{
	for (int i = 0; i < BATCH; i++) {
		pthread_rwlock_wrlock(&rwlock);
		shared++;
		pthread_rwlock_unlock(&rwlock);
	}
}

static void *work(void *result)
{
	double best_ns = INFINITY;

	for (long i = 0; i < batches; i++) {
		double start_ns = now_ns();

		run_batch();

		double ns = now_ns() - start_ns;

		best_ns = ns < best_ns ? ns : best_ns;
	}
	*(double *)result = best_ns;
	return NULL;
}

/* Left to the scheduler, threads this short-lived may all stay on one core and never contend. */
static pthread_t start_on_core(long number, double *result)
{
	cpu_set_t allowed, chosen;
	pthread_attr_t attributes;
	pthread_t thread;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&chosen);
	number %= CPU_COUNT(&allowed);
	for (int core = 0; !CPU_COUNT(&chosen); core++)
		if (CPU_ISSET(core, &allowed) && !number--)
			CPU_SET(core, &chosen);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(chosen), &chosen);
	if (pthread_create(&thread, &attributes, work, result) != 0)
		exit(1);
	pthread_attr_destroy(&attributes);
	return thread;
}

/* With 0 threads the main one does the work, and the process never has another. */
int main(int argc, char **argv)
{
	long thread_count = argc == 4 ? strtol(argv[2], NULL, 10) : -1;

	if (thread_count < 0 || thread_count > THREADS_MAX)
		return 2;

	pthread_t threads[THREADS_MAX];
	double best_ns[THREADS_MAX], start_ns = now_ns();

	run_batch = !strcmp(argv[1], "read")  ? use_to_read :
		    !strcmp(argv[1], "write") ? use_to_write :
						use_mutex;
	batches = strtol(argv[3], NULL, 10) / BATCH / (thread_count ?: 1);
	if (!thread_count)
		work(best_ns);
	for (long i = 0; i < thread_count; i++)
		threads[i] = start_on_core(i, &best_ns[i]);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%.2f %.2f\n", best_ns[0] / BATCH,
	       (now_ns() - start_ns) / (double)(batches * BATCH * (thread_count ?: 1)));
	return 0;
}
