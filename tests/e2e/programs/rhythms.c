// Allocates in strict periods, which a sampler with a fixed stride would fall in step with.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 60000, KEPT_EVERY = 16 };

static void *volatile sink;

#define SITE(name, call)                               \
	__attribute__((noipa)) static void *name(void) \
	{                                              \
		void *block = (call);                  \
		sink = block;                          \
		return block;                          \
	}

/* With or without a charge for each block, some run of these adds up to a power of two. */
SITE(tiny, malloc(8))
SITE(small, calloc(1, 184))
SITE(medium, malloc(3712))
SITE(near_the_mean, malloc(50000))
SITE(large, malloc(1 << 20))
SITE(kept, malloc(1024))
SITE(grown, realloc(malloc(100), 700))
SITE(unmoved, malloc(30000))

static void *work(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		free(tiny());
		free(small());
		free(medium());
		free(grown());
		if (round % KEPT_EVERY == 0) {
			kept();
			free(near_the_mean());
		}
	}
	return unused;
}

/* With an argument, two sites allocate more. */
int main(int argc, char **argv)
{
	static volatile size_t too_much = PTRDIFF_MAX;
	pthread_t thread;

	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	work(NULL);
	for (int i = 0; argv[1] && i < 6000; i++)
		kept();
	for (int i = 1; i < 10 + argc; i++)
		large();
	for (int i = 0; i < 300; i++)
		if (realloc(unmoved(), too_much))
			return 1;
	puts("ok");
}
