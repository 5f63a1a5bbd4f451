// Takes the steps that its arguments name, each a way to use memory that a gate can limit.
// build: cc -O2 -g {src} -o {out} -pthread $(pkg-config --cflags --libs glib-2.0)
#include "tests/e2e/host.h"

#include <glib.h>
#include <sys/mman.h>

#include "agent/prof.h"

NOINLINE void mix(long count)
{
	CHURN(count, 100);
}

NOINLINE void draw(long count)
{
	PROF_ZONE("frame");
	CHURN(count, 200);
}

NOINLINE void lose(long count)
{
	LEAK(count, 6);
}

NOINLINE void hold(long size)
{
	CHURN(1, (size_t)size);
}

/* Its lines have different shares of each metric. */
NOINLINE void spread(long count)
{
	CHURN(2 * count, 10);
	CHURN(5 * count, 20);
	LEAK(count, 30);
	CHECK(mmap(NULL, (size_t)count << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	      MAP_FAILED);
}

NOINLINE void greet(long count)
{
	for (long i = 0; i < count; i++)
		g_string_free(g_string_new("hello"), TRUE); // greeting
}

NOINLINE void carve(long count)
{
	static char arena[1 << 12];

	for (long i = 0; i < count; i++)
		prof_pool_alloc("arena", arena, arena + i, 1);
}

/* This process and a child hold so much each, at the same time. */
NOINLINE void pair(long size)
{
	int ready[2], done[2];
	char byte;

	CHECK(pipe(ready) == 0 && pipe(done) == 0);

	pid_t child = fork();
	void *block = opaque(malloc((size_t)size));
	void *mapping = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(write((child ? done : ready)[1], "", 1) == 1);
	CHECK(read((child ? ready : done)[0], &byte, 1) == 1);
	CHECK(munmap(mapping, (size_t)size) == 0);
	free(block);
	if (!child)
		exit(0);
	reap(child);
}

static void mix_unseen(long count)
{
	prof_pause();
	mix(count);
	prof_resume();
}

static void crash(long number)
{
	raise((int)number);
}

static void quit(long status)
{
	exit((int)status);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*take)(long);
	} steps[] = { { "mix=", mix },		 { "draw=", draw },   { "lose=", lose },
		      { "hold=", hold },	 { "greet=", greet }, { "carve=", carve },
		      { "unseen=", mix_unseen }, { "raise=", crash }, { "exit=", quit },
		      { "spread=", spread },	 { "pair=", pair } };

	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < G_N_ELEMENTS(steps); j++)
			if (g_str_has_prefix(argv[i], steps[j].name))
				steps[j].take(atol(argv[i] + strlen(steps[j].name)));
	return ok();
}
