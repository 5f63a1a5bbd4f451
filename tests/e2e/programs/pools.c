// Has allocators of its own. The argument chooses what it does with them.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/prof.h"

#define SITE __attribute__((noipa)) static

struct arena {
	const char *name;
	char *next;
};

SITE void *arena_alloc(struct arena *arena, size_t size)
{
	void *block = arena->next;

	arena->next += size;
	prof_pool_alloc(arena->name, arena, block, size);
	return block;
}

SITE void parse(struct arena *arena, int count)
{
	while (count--)
		arena_alloc(arena, 100);
}

SITE void scratch(struct arena *arena, int count)
{
	while (count--)
		prof_pool_free(arena->name, arena, arena_alloc(arena, 3));
}

/* The first block of each pool has the address of the block beneath. */
SITE void nest(void)
{
	char *beneath = malloc(1 << 20);
	struct arena outer = { "outer", beneath };
	struct arena inner = { "inner", arena_alloc(&outer, 300000) };

	parse(&inner, 2000);
	prof_pool_discard("inner", &inner);
	inner.next = beneath;
	prof_zone_begin("again");
	parse(&inner, 5);
	prof_zone_end();
	scratch(&inner, 70);
	parse(&outer, 10);
}

SITE void *serve(void *unused)
{
	char *memory =
		mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct arena *lasting = (struct arena *)memory;

	*lasting = (struct arena){ "request", memory + 64 };
	parse(lasting, 1);
	for (int i = 0; i < 300; i++) {
		struct arena *request = lasting + 1 + i % 2;

		*request = (struct arena){ "request", memory + 64 };
		parse(request, 20);
		prof_pool_discard("request", request);
	}
	return unused;
}

SITE void share(void)
{
	pthread_t threads[3];
	struct arena arena = { "forked", malloc(1 << 20) };
	void *inherited = arena_alloc(&arena, 1000);

	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, serve, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < 2; i++) {
		if (!fork()) {
			prof_pool_free("forked", &arena, inherited);
			parse(&arena, 7);
			_exit(0);
		}
		wait(NULL);
	}
}

SITE void misuse(void)
{
	static char name[5000];

	prof_pool_alloc("twice", NULL, name, 10);
	prof_pool_alloc("twice", NULL, name, 20);
	prof_pool_free("twice", NULL, name + 1);
	prof_pool_alloc("twice", NULL, NULL, 40);
	prof_pool_discard("unknown", NULL);
	prof_pool_alloc(NULL, NULL, name, 1);
	prof_pool_alloc("\033[31m", NULL, name, (size_t)5 << 32);
	prof_pool_alloc(memset(name, 'x', sizeof(name) - 1), NULL, name, 2);
	for (int i = 0; i < 1000; i++) {
		sprintf(name, "pool %d", i);
		prof_pool_alloc(name, NULL, name, 1);
	}
}

/* Phase N has N blocks. */
SITE void phases(void)
{
	struct arena arena = { "phased", malloc(1 << 20) };

	for (int i = 1; i <= 9; i++) {
		prof_mark("phase");
		parse(&arena, i);
		if (i % 2)
			usleep(3000);
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (!strcmp(argv[1], "phases"))
		phases();
	else
		(!strcmp(argv[1], "nest") ? nest : !strcmp(argv[1], "share") ? share : misuse)();
	puts("ok");
}
