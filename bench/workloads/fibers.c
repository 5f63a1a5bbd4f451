/* fibers COUNT TURNS: each fiber allocates a few blocks in each turn, from 16 call paths. */
#include <stdlib.h>
#include <ucontext.h>

enum { FIBERS_MAX = 10000, STACK_SIZE = 64 << 10, DEPTH = 10, PATHS = 16, BLOCKS_PER_TURN = 8 };

static ucontext_t scheduler, *current;

#define STEP(name)                                                        \
	__attribute__((noipa)) static void name(unsigned path, int depth) \
	{                                                                 \
		void *volatile locals[32];                                \
                                                                          \
		if (depth)                                                \
			(path & 1 ? left : right)(path >> 1, depth - 1);  \
		else                                                      \
			free(locals[0] = malloc(48));                     \
		locals[1] = NULL;                                         \
	}
static void left(unsigned path, int depth);
static void right(unsigned path, int depth);
STEP(left)
STEP(right)

static void work(void)
{
	for (unsigned path = 0;; swapcontext(current, &scheduler))
		for (int i = 0; i < BLOCKS_PER_TURN; i++)
			left(path++ % PATHS, DEPTH);
}

int main(int argc, char **argv)
{
	static ucontext_t fibers[FIBERS_MAX];
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;

	if (count < 1 || count > FIBERS_MAX)
		return 2;
	for (int i = 0; i < count; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ malloc(STACK_SIZE), 0, STACK_SIZE };
		makecontext(&fibers[i], work, 0);
	}
	for (long turn = 0, turns = strtol(argv[2], NULL, 10); turn < turns; turn++)
		swapcontext(&scheduler, current = &fibers[turn % count]);
	return 0;
}
