// Prints the least nanoseconds that a malloc and free took, or with `pool` an allocation and free
// in a pool. Usage: pairs heap|pool LIVE_MIB
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/prof.h"
#include "bench/workloads/now.h"

enum { ROUNDS = 40, PAIRS = 1 << 19, SLOTS = 1024, HELD_SIZE = 4096 };

static void *volatile slots[SLOTS];
static char arena[SLOTS][16];

__attribute__((noinline)) static void use_heap(void)
{
	for (unsigned i = 0; i < PAIRS; i++) {
		free(slots[i % SLOTS]);
		slots[i % SLOTS] = malloc(16 + i % 8 * 16);
	}
}

__attribute__((noinline)) static void use_pool(void)
{
	for (unsigned i = 0; i < PAIRS; i++) {
		prof_pool_alloc("nodes", arena, arena[i % SLOTS], sizeof(*arena));
		prof_pool_free("nodes", arena, arena[i % SLOTS]);
	}
}

int main(int argc, char **argv)
{
	static void *volatile held;
	double least = 1e18;

	if (argc != 3)
		return 2;
	for (long left = strtol(argv[2], NULL, 10) << 20; left > 0; left -= HELD_SIZE)
		held = malloc(HELD_SIZE);
	for (int round = 0; round < ROUNDS; round++) {
		double start = now_ns();

		(strcmp(argv[1], "pool") == 0 ? use_pool : use_heap)();

		double took = now_ns() - start;

		least = took < least ? took : least;
	}
	printf("%f\n", least / PAIRS);
	return 0;
}
