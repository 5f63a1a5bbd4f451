// Four threads contend for a mutex that is held across a sleep, beside one slow read of a pipe and
// four idle workers. It prints how long they really waited. It is C and C++, and FEEDER, IDLE,
// HOLD_MS and READ_MS choose among the ways to write it.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __cplusplus
#include <chrono>
#include <mutex>
#include <thread>
#endif

#define THREAD 1
#define CHILD 2
#define CONDITION 1
#define SEMAPHORE 2
#define PAUSE 3
#define NAP 4
#ifndef FEEDER
#define FEEDER THREAD
#endif
#ifndef IDLE
#define IDLE CONDITION
#endif
#ifndef HOLD_MS
#define HOLD_MS 10
#endif
#ifndef READ_MS
#define READ_MS 500
#endif
#define NAMED static __attribute__((noinline))

enum { WORKERS = 4, BUSY_MS = 800 };

static long long lock_ns, read_ns;
static int ends[2], is_over;
static pthread_mutex_t jobs_mu = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t jobs_ready = PTHREAD_COND_INITIALIZER;
static sem_t jobs;

static long long now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#ifdef __cplusplus
static std::mutex cache_mu;

NAMED int cache_refresh(void)
{
	long long start_ns = now_ns();
	{
		std::lock_guard<std::mutex> guard(cache_mu);
		lock_ns += now_ns() - start_ns;
		std::this_thread::sleep_for(std::chrono::milliseconds(HOLD_MS));
	} // C++ releases
	return 1;
}
#else
static pthread_mutex_t cache_mu = PTHREAD_MUTEX_INITIALIZER;

NAMED int cache_refresh(void)
{
	long long start_ns = now_ns();

	pthread_mutex_lock(&cache_mu);
	lock_ns += now_ns() - start_ns;
	usleep(HOLD_MS * 1000);
	return !pthread_mutex_unlock(&cache_mu); // C releases
}
#endif

NAMED void *worker(void *result)
{
	for (volatile int done = 0; done < BUSY_MS / HOLD_MS / WORKERS;)
		done += cache_refresh();
	return result;
}

NAMED void *idler(void *result)
{
	while (IDLE == PAUSE)
		pause();
	while (IDLE == NAP && !__atomic_load_n(&is_over, __ATOMIC_RELAXED))
		usleep(20000);
	while (IDLE == SEMAPHORE && sem_wait(&jobs))
		continue;
	pthread_mutex_lock(&jobs_mu);
	while (!is_over)
		pthread_cond_wait(&jobs_ready, &jobs_mu);
	pthread_mutex_unlock(&jobs_mu);
	return result;
}

NAMED void *feeder(void *result)
{
	usleep(READ_MS * 1000);
	return write(ends[1], "x", 1) == 1 ? result : NULL;
}

NAMED void load_config(void)
{
	FILE *file = fdopen(ends[0], "r");
	long long start_ns = now_ns();
	char byte;

	if (fread(&byte, 1, 1, file) == 1) // reads
		read_ns = now_ns() - start_ns;
}

int main(void)
{
	pthread_t workers[WORKERS], idlers[WORKERS], feeding;

	if (pipe(ends) || sem_init(&jobs, 0, 0))
		return 1;
	if (FEEDER == CHILD && !fork())
		_exit(!feeder(ends));
	if (FEEDER == THREAD)
		pthread_create(&feeding, NULL, feeder, NULL);
	for (int i = 0; i < WORKERS; i++) {
		pthread_create(&idlers[i], NULL, idler, NULL);
		pthread_create(&workers[i], NULL, worker, NULL);
	}
	load_config();
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	if (FEEDER == CHILD)
		wait(NULL);
	pthread_mutex_lock(&jobs_mu);
	__atomic_store_n(&is_over, 1, __ATOMIC_RELAXED);
	pthread_cond_broadcast(&jobs_ready);
	pthread_mutex_unlock(&jobs_mu);
	for (int i = 0; i < WORKERS; i++)
		sem_post(&jobs);
	for (int i = 0; i < WORKERS && IDLE != PAUSE; i++)
		pthread_join(idlers[i], NULL);
	printf("%lld %lld\n", lock_ns, read_ns);
	return 0;
}
