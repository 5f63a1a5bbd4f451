// A small server, for the viewer: a dispatcher hands requests to workers, which parse and render
// them and share a cache. It has every kind of cost and of item on the timeline, and a leak.
// `server REQUESTS EXTRA NAME`: EXTRA adds allocations to parse_header, and NAME goes into the name
// of a thread, a zone, a marker and a counter.
// build: cc -O1 -g -D_GNU_SOURCE {src} -o {out} -pthread

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/prof.h"

#define KEEP __attribute__((noipa))

enum { WORKERS = 2, BATCH = 8, SLOTS = 4096 };

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t queued, done;
static char *cache[SLOTS];
static int next_id, cached, extra;
static const char *odd_name = "render";
void *volatile sink;

KEEP static void checksum(int rounds)
{
	for (volatile int i = 0; i < rounds * 1000; i++)
		;
	free(sink = malloc(24));
}

KEEP static void parse_header(void)
{
	for (int i = 0; i < 10 + extra; i++) {
		char *volatile field = malloc(40); // field
		free(field);
	}
	checksum(20);
}

KEEP static void parse_value(int depth)
{
	PROF_ZONE("value");
	char *volatile text = malloc(200 << depth);

	checksum(25);
	if (depth)
		parse_value(depth - 1);
	free(text);
}

KEEP static void parse_request(int id)
{
	PROF_ZONE("parse");
	parse_header();
	parse_value(id % 4);
}

KEEP static void cache_store(int id)
{
	pthread_mutex_lock(&cache_lock);
	free(cache[id % SLOTS]);
	cache[id % SLOTS] = memset(malloc(100000), 1, 100000);
	prof_counter("cache entries", ++cached);
	usleep(1000);
	pthread_mutex_unlock(&cache_lock);
}

KEEP static void render_page(int id)
{
	PROF_ZONE(odd_name);
	checksum(150 + id % 7 * 30);
	cache_store(id);
}

KEEP static void *work(void *name)
{
	prctl(PR_SET_NAME, name);
	sem_post(&done);
	for (;;) {
		sem_wait(&queued);

		int id = __atomic_fetch_add(&next_id, 1, __ATOMIC_RELAXED);
		PROF_ZONE("request");

		prof_zone_value(id);
		prof_flow_end("queue", id);
		prof_fiber_enter("logger", (uintptr_t)name);
		checksum(5);
		prof_fiber_leave();
		parse_request(id);
		render_page(id);
		sem_post(&done);
	}
}

KEEP static void lose_config(void)
{
	void *volatile *volatile config = malloc(64); // lost

	*config = malloc(1000);
	config = NULL;
}

KEEP static void run_helper(void)
{
	if (fork() == 0) {
		sink = memset(malloc(3 << 20), 1, 3 << 20);
		checksum(2000);
		exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	int requests = atoi(argv[1]);
	pthread_t thread;

	extra = argc > 2 ? atoi(argv[2]) : 0;
	odd_name = argc > 3 ? argv[3] : odd_name;
	run_helper();
	lose_config();
	sink = memset(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
		      1 << 20);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&thread, NULL, work,
			       i && argc > 3 ? argv[3] :
			       i	     ? "worker 2" :
					       "worker 1");
	for (int i = 0; i < WORKERS; i++)
		sem_wait(&done);
	prof_mark("ready");
	for (int id = 0; id < requests; id += BATCH) {
		prof_frame("batch");
		prof_span_begin("dispatch", id);
		for (int i = 0; i < BATCH; i++) {
			prof_flow_begin("queue", id + i);
			sem_post(&queued);
		}
		for (int i = 0; i < BATCH; i++)
			sem_wait(&done);
		prof_span_end("dispatch", id);
		if (id == requests / 2 / BATCH * BATCH)
			prof_mark(argc > 3 ? odd_name : "half way");
	}
	prof_mark("shutting down");
	for (int i = 0; i < SLOTS; i++)
		free(cache[i]);
	return 0;
}
