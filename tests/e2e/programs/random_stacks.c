// random_stacks ROUNDS DEPTH: three threads allocate at the ends of seeded random call chains.
// Their frames are of every kind, and so alike that many chains end at one stack pointer.
// build: cc -O2 {src} -o {dir}/optimized -pthread
// build: cc -O2 -fno-omit-frame-pointer {src} -o {dir}/with-frame-pointers -pthread
// build: cc -O0 {src} -o {dir}/unoptimized -pthread
// build: clang -O2 {src} -o {dir}/clang -pthread
#include "tests/e2e/host.h"

#include <alloca.h>
#include <pthread.h>

enum { THREADS = 3, KINDS = 8, USUAL_CHAINS = 300 };

static long rounds, max_depth;

static uint64_t next_random(uint64_t state)
{
	return state * 6364136223846793005 + 1442695040888963407;
}

static void descend(uint64_t state, long depth);

#define STEP(name, declaration)                                \
	NOINLINE static void name(uint64_t state, long depth)  \
	{                                                      \
		declaration;                                   \
		descend(state, depth);                         \
		__asm__ volatile("" : : "r"(room) : "memory"); \
	}
STEP(small, char room[8])
STEP(small_twin, char room[8])
STEP(medium, char room[40])
STEP(large, char room[72])
STEP(varying, char *room = alloca(16 + (state >> 40 & 48)))
STEP(small_but_dynamic, char *room = alloca(8 + (depth < 0)))
STEP(aligned, _Alignas(64) char room[8])
STEP(aligned_and_varying, _Alignas(64) char fixed[8]; char *room = alloca(16 + (state >> 40 & 16));
     escape(fixed))

NOINLINE static void descend(uint64_t state, long depth)
{
	static void (*const steps[KINDS])(
		uint64_t, long) = { small,   small_twin,	medium,	 large,
				    varying, small_but_dynamic, aligned, aligned_and_varying };

	if (depth)
		steps[state >> 61](next_random(state), depth - 1);
	else
		free(opaque(malloc(1)));
}

/* Mostly chains that it has had before, as in a real program, and now and then a new one. */
static void *work(void *seed)
{
	uint64_t state = (uintptr_t)seed;

	for (long round = 0; round < rounds; round++) {
		uint64_t pick = (state = next_random(state)) >> 33;
		uint64_t chain =
			next_random(next_random(pick % 4 ? pick / 4 % USUAL_CHAINS : pick));

		descend(next_random(chain), (long)(chain >> 33) % (max_depth + 1));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	rounds = atol(argv[argc - 2]);
	max_depth = atol(argv[argc - 1]);
	for (uintptr_t i = 1; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	work(NULL);
	for (int i = 1; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return ok();
}
