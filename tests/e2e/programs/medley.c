// A little of all that a capture can hold, in two processes, with names that break file formats.
//
// build: cc -O2 -DODD -c {src} -o odd.o
// build: objcopy --redefine-sym "odd_one=$(printf 'a;b"c\\<i>&amp;]]>#\n\033[1m\377z')" odd.o
// build: objcopy --redefine-sym "long_one=long$(printf '%20000s' | tr ' ' x) 2" odd.o
// build: cc -O2 -g {src} odd.o -o {out} -pthread
#ifdef ODD
#include <stdlib.h>

__attribute__((noinline)) static void long_one(void)
{
	void *volatile block = malloc(70000);
	free(block);
}

__attribute__((noinline)) static void odd_one(void)
{
	for (int i = 0; i < 40; i++) {
		void *volatile block = malloc(3000);
		free(block);
	}
}

static void (*volatile const odd_ones[])(void) = { odd_one, long_one };

void oddities(void)
{
	odd_ones[0]();
	odd_ones[1]();
}
#else
#include "tests/e2e/host.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "agent/prof.h"
#include "tests/e2e/burn.h"

#define ODD "\"\\<b>&#;\n\033\xff"
#define POOL "p\"\\<b>&#\n"

void oddities(void);

static void *volatile held[100];
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static inline __attribute__((always_inline)) void inlined(int slot)
{
	held[slot] = malloc(10000); // inlined
}

NOINLINE void hoard(void)
{
	PROF_ZONE("hoard");
	for (int i = 0; i < 100; i++)
		inlined(i);
	usleep(30000);
	for (int i = 20; i < 100; i++)
		free(held[i]);
}

NOINLINE void pong(int depth);

NOINLINE void ping(int depth)
{
	PROF_ZONE("ping");
	CHURN(3, 10);
	if (depth)
		pong(depth - 1);
	CHURN(1, 10);
}

NOINLINE void pong(int depth)
{
	ping(depth);
	CHURN(2, 10);
}

NOINLINE void lose(void)
{
	for (int i = 0; i < 7; i++)
		held[99] = malloc(111);
	*(void *volatile *)held[99] = malloc(55);
	held[99] = NULL;
}

NOINLINE void carve(void)
{
	static char slab[5][300];

	for (int i = 0; i < 5; i++)
		prof_pool_alloc(POOL, slab, slab[i], sizeof(slab[i]));
	prof_pool_free(POOL, slab, slab[0]);
}

NOINLINE void *worker(void *unused)
{
	CHECK(prctl(PR_SET_NAME, "w" ODD) == 0);
	prof_flow_step("job", 1);
	prof_zone_begin("z" ODD);
	prof_zone_text("t" ODD);
	prof_zone_value(-5);
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	BURN(20);
	oddities();
	prof_zone_end();
	prof_span_end("request", UINT64_MAX);
	prof_fiber_enter("strand", 1);
	ping(1);
	prof_fiber_leave();
	lose();
	return unused;
}

NOINLINE void draw(void)
{
	prof_frame("tick");
	for (int i = 1; i <= 3; i++) {
		struct timespec now;

		CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
		uint64_t ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;

		BURN(10);
		prof_track_span("gpu", "shade", ns, ns + 2000000);
		prof_track_span("gpu", "copy", ns + 1000000, ns + 3000000);
		prof_counter("depth", i * 1.5);
		prof_frame("tick");
	}
}

int main(int argc, char **argv)
{
	prof_flow_begin("job", 1);
	prof_span_begin("request", UINT64_MAX);
	pthread_mutex_lock(&gate);
	pthread_t thread = start(worker, NULL, 0);
	/* glibc's mark of a mutex that has a waiter. */
	while (__atomic_load_n(&gate.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
	hoard();
	pthread_mutex_unlock(&gate);
	join(thread);
	prof_mark("half");
	prof_mark("m" ODD);

	pid_t child = fork();
	if (!child) {
		prof_flow_end("job", 1);
		ping(3);
		exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
	CHECK(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
	draw();
	carve();
	if (argc > 1 && strcmp(argv[1], "pause") == 0) {
		prof_stop();
		usleep(5000);
		prof_start();
	}
	return ok();
}
#endif
