/* requests THREADS ZONES: threads that serve requests, with that many nested zones in all. */
#include <pthread.h>
#include <stdlib.h>

#include "agent/prof.h"

enum { ZONES_PER_REQUEST = 5, MAX_THREADS = 64 };

static long requests_per_thread;

static void work(const char *name, long rounds)
{
	PROF_ZONE(name);

	for (; rounds > 0; rounds--)
		__asm__ volatile("");
}

static void query(long request)
{
	PROF_ZONE("query");
	void *volatile rows = malloc(64 + (size_t)(request % 512));

	work("fetch", 500 + request * 7919 % 3000);
	free(rows);
}

static void *serve(void *unused)
{
	for (long request = 0; request < requests_per_thread; request++) {
		PROF_ZONE("request");

		prof_zone_value(request);
		work("parse", 300);
		query(request);
		work("render", 800);
		if (request % 1000 == 0)
			prof_counter("served", (double)request);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc == 3 ? atol(argv[1]) : 0;

	if (count < 1 || count > MAX_THREADS)
		return 2;
	requests_per_thread = atol(argv[2]) / ZONES_PER_REQUEST / count;
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, serve, NULL))
			return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
