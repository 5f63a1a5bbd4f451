// One thread allocates 200000 messages and another frees them, at most 64 behind. Read
// one thread's events ahead of the other's and frees precede their blocks, or the peak swells.
//
// expect: allocs producer == 200000
// expect: live-allocs producer == 20
// expect: peak-bytes producer <= 86000
// expect: peak-bytes producer >= 20000
#include "tests/e2e/host.h"

#include <semaphore.h>

enum { MESSAGES = 200000, SLOTS = 64 };
static int *queue[SLOTS];
static sem_t filled, empty;

NOINLINE void *producer(void *unused)
{
	for (int i = 0; i < MESSAGES; i++) {
		CHECK(sem_wait(&empty) == 0);
		*(queue[i % SLOTS] = ALLOC(1000)) = i;
		sem_post(&filled);
	}
	return unused;
}

NOINLINE void *consumer(void *unused)
{
	for (int i = 0; i < MESSAGES; i++) {
		CHECK(sem_wait(&filled) == 0 && *queue[i % SLOTS] == i);
		if (i % 10000)
			free(queue[i % SLOTS]);
		sem_post(&empty);
	}
	return unused;
}

int main(void)
{
	sem_init(&filled, 0, 0);
	sem_init(&empty, 0, SLOTS);
	pthread_t from = start(producer, NULL, 0), to = start(consumer, NULL, 0);
	join(from);
	join(to);
	return ok();
}
