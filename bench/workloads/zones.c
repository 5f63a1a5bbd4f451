/*
 * zones clock|flat|nested|allocating COUNT: prints the nanoseconds that one round takes, in the
 * best batch and over the whole run. A round is a zone, or the two clock reads of one.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/prof.h"
#include "bench/workloads/now.h"

enum { BATCH = 20000 };

static void *volatile sink;

static void read_clocks(void)
{
	for (int i = 0; i < 2 * BATCH; i++)
		__asm__ volatile("" ::"r"(__builtin_ia32_rdtsc()));
}

static void flat(void)
{
	for (int i = 0; i < BATCH; i++) {
		PROF_ZONE("handle request");

		__asm__ volatile("" ::: "memory");
	}
}

/* Work of uneven length, so that the times do not pack better than a real program's. */
static void work(void)
{
	static uint32_t random = 1;

	random = random * 1664525 + 1013904223;
	for (uint32_t left = random >> 23; left; left--)
		__asm__ volatile("");
}

static void nested(void)
{
	for (int i = 0; i < BATCH; i += 4) {
		PROF_ZONE("request");

		prof_zone_begin("parse");
		work();
		prof_zone_end();
		prof_zone_begin(i & 4 ? "query the index" : "query the table");
		work();
		prof_zone_begin("fetch");
		work();
		prof_zone_end();
		prof_zone_end();
	}
}

static void allocating(void)
{
	for (int i = 0; i < BATCH; i++) {
		PROF_ZONE("handle request");

		free(sink = malloc(32));
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	void (*batch)(void) = !strcmp(argv[1], "clock")	 ? read_clocks :
			      !strcmp(argv[1], "flat")	 ? flat :
			      !strcmp(argv[1], "nested") ? nested :
							   allocating;
	long count = strtol(argv[2], NULL, 10);
	double first_ns = now_ns(), best_ns = 1e18;

	for (long done = 0; done < count; done += BATCH) {
		double start_ns = now_ns();

		batch();

		double length_ns = now_ns() - start_ns;

		best_ns = length_ns < best_ns ? length_ns : best_ns;
	}
	printf("%.3f %.3f\n", best_ns / BATCH, (now_ns() - first_ns) / (double)count);
}
