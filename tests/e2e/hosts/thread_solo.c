// One thread allocates alone for so long that it takes no time stamps, and then others break in
// to free its blocks and to hand it theirs. Any event out of order would show as a gap or a peak.
// expect: allocs handed == 120
// expect: live-allocs handed == 0
// expect: live-allocs churn == 0
// expect: peak-bytes handed == 100000
#include "tests/e2e/host.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "agent/prof.h"

enum { GUESTS = 2, TURNS = 12, EXCHANGES = 5, SIZE = 100000, PULSES = 8 };

static void *volatile sink, *_Atomic passed;
static sem_t calls[GUESTS], answer;

__attribute__((noipa)) static void handed(void)
{
	free(passed);
	passed = malloc(SIZE);
}

__attribute__((noipa)) static void churn(void)
{
	sink = malloc(64);
	free(sink);
}

static void *visit(void *call)
{
	for (;;) {
		while (sem_wait(call))
			;
		handed();
		sem_post(&answer);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;

	sem_init(&answer, 0, 0);
	for (int i = 0; i < GUESTS; i++) {
		sem_init(&calls[i], 0, 0);
		pthread_create(&thread, NULL, visit, &calls[i]);
	}
	for (int turn = 0; turn < TURNS; turn++) {
		/* Each turn of the pause is a pulse, as a drain is, so a solo needs no waiting. */
		for (int i = 0; i < PULSES; i++) {
			prof_pause();
			prof_resume();
			churn();
		}
		for (int i = 0; i < EXCHANGES; i++) {
			handed();
			sem_post(&calls[(turn + i) % GUESTS]);
			while (sem_wait(&answer))
				;
		}
	}
	free(passed);
	puts("ok");
}
