/*
 * graph BLOCKS keep|lose: links blocks in random order into one list, in which each also points to
 * some other. Prints CLOCK_MONOTONIC as it ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct node {
	struct node *next, *other;
};

static struct node *volatile kept;

static __attribute__((noinline)) void link_nodes(size_t count, int keeps)
{
	struct node **nodes = calloc(count, sizeof(struct node *));

	for (size_t i = 0; i < count; i++) {
		size_t place = (size_t)random() % (i + 1);

		nodes[i] = nodes[place];
		nodes[place] = malloc(sizeof(struct node));
	}
	for (size_t i = 0; i < count; i++)
		*nodes[i] =
			(struct node){ nodes[(i + 1) % count], nodes[(size_t)random() % count] };
	kept = nodes[0];
	if (!keeps)
		kept = NULL;
	free(nodes);
}

int main(int argc, char **argv)
{
	struct timespec now;

	if (argc != 3 || atol(argv[1]) < 1)
		return 2;
	link_nodes((size_t)atol(argv[1]), !strcmp(argv[2], "keep"));
	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
	return 0;
}
