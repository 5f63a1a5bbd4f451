/*
 * branches LEVELS: a binary tree of calls among 256 functions, each of which allocates. 19 levels
 * make a capture with a million call-tree nodes: half of them calls, and half allocations.
 */
#include <stdlib.h>

typedef void step(unsigned path, int levels);

static step *const steps[256];

static inline __attribute__((always_inline)) void branch(unsigned path, int levels, unsigned own)
{
	unsigned mixed = (path * 2654435761u) >> 8;
	void *volatile block = malloc(16 + own + (size_t)levels * 64);

	/* Some blocks are temporary, some last as long as the call, and some stay. */
	if (mixed % 4 == 0)
		free(block);
	if (levels > 1) {
		steps[mixed % 256](path * 2, levels - 1);
		steps[(mixed >> 8) % 256](path * 2 + 1, levels - 1);
	}
	if (mixed % 4 > 1)
		free(block);
}

#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define SIXTY_FOUR(X, n) SIXTEEN(X, n##0) SIXTEEN(X, n##1) SIXTEEN(X, n##2) SIXTEEN(X, n##3)
#define ALL(X) SIXTY_FOUR(X, 0) SIXTY_FOUR(X, 1) SIXTY_FOUR(X, 2) SIXTY_FOUR(X, 3)
#define DEFINE(n)                                       \
	static void step_##n(unsigned path, int levels) \
	{                                               \
		branch(path, levels, 0##n % 251);       \
	}
#define NAME(n) step_##n,

ALL(DEFINE)
static step *const steps[256] = { ALL(NAME) };

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	steps[0](1, atoi(argv[1]));
	return 0;
}
