// Uses prof.h in the way that its first argument names, and prints `ok`.
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent/prof.h"

#define NOINLINE __attribute__((noinline))
#define MS 1000000ull

static void *volatile sink;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

static NOINLINE void churn(int count, size_t size)
{
	while (count--)
		free(sink = malloc(size));
}

static NOINLINE void burn(int ms)
{
	for (uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ms * MS;
	     read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void on_thread(void *(*work)(void *), int count)
{
	pthread_t threads[8];

	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static NOINLINE void recurse(int depth)
{
	PROF_ZONE(depth % 2 ? "odd" : "even");

	churn(1, 8);
	if (depth)
		recurse(depth - 1);
}

static void *serve(void *unused)
{
	for (int i = 0; i < 500; i++) {
		PROF_ZONE("request");

		churn(1, 100);
		prof_zone_begin("parse");
		churn(2, 10);
		prof_zone_end();
	}
	return unused;
}

static void heap(void)
{
	churn(7, 1);
	on_thread(serve, 4);
	recurse(99);
	PROF_ZONE("keep");

	sink = malloc(5000);
	sink = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *pass_gate(void *unused)
{
	PROF_ZONE("blocked");

	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return unused;
}

static void times(void)
{
	pthread_t thread;

	prof_zone_begin("compute");
	burn(120);
	prof_zone_end();
	pthread_mutex_lock(&gate);
	pthread_create(&thread, NULL, pass_gate, NULL);
	while (__atomic_load_n(&gate.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(100);
	prof_zone_begin("nap");
	prof_zone_text("the long one");
	prof_zone_value(-42);
	usleep(200000);
	pthread_mutex_unlock(&gate);
	prof_zone_end();
	pthread_join(thread, NULL);
}

static void *churn_100(void *unused)
{
	churn(100, 3);
	return unused;
}

static void markers(void)
{
	for (int round = 1; round <= 200; round++) {
		prof_mark("tick");
		PROF_ZONE("round");

		churn(round, 1);
	}
	prof_markf("%s %d", "phase", 2);
	if (!fork())
		_exit(!!churn_100(NULL));
	wait(NULL);
	prof_mark("threads");
	on_thread(churn_100, 3);

	char *text = strdup("freed at once");

	prof_mark(text);
	memset(text, 'x', 5);
	free(sink = text);
	churn(9, 1);
}

static void *finish_job(void *unused)
{
	prof_flow_step("job", 7);
	prof_span_end("upload", UINT64_MAX);
	return unused;
}

static void others(void)
{
	static const double levels[] = { 3, -2.5, 1e300, 4 };
	uint64_t now = read_clock(CLOCK_MONOTONIC);

	for (int i = 0; i < 4; i++) {
		prof_counter("queue", levels[i]);
		prof_frame("render");
		usleep(1000);
	}
	prof_counter("odd", NAN);
	prof_flow_begin("job", 7);
	prof_flow_begin("job", 8);
	prof_span_begin("upload", UINT64_MAX);
	prof_span_begin("forgotten", 1);
	usleep(2000);
	on_thread(finish_job, 1);
	if (!fork()) {
		prof_flow_end("job", 7);
		_exit(0);
	}
	wait(NULL);
	prof_track_span("disk", "write", now, now + 1234567);
	prof_track_span("lost", "copy", 1ull << 62, (1ull << 62) + 500);
	prof_mark("before");
	usleep(10000);
	/* A clock of 1 MHz that has just wrapped around. */
	prof_track_align("gpu", 1000, 1000000);
	prof_track_span("gpu", "draw", (uint64_t)-2000, 500);
	prof_mark("after");
}

static ucontext_t fiber, home;

static NOINLINE void run_fiber(void)
{
	PROF_ZONE("journey");

	for (int leg = 0; leg < 2; leg++) {
		churn(10, 1000);
		burn(40);
		usleep(60000);
		if (!leg)
			swapcontext(&fiber, &home);
	}
}

static void *carry_fiber(void *unused)
{
	PROF_ZONE("scheduler");

	prof_fiber_enter("a traveller with a long name", (uintptr_t)&fiber);
	swapcontext(&home, &fiber);
	prof_fiber_leave();
	churn(1, 5);
	return unused;
}

static void fibers(void)
{
	static char stack[64 << 10];

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, run_fiber, 0);
	on_thread(carry_fiber, 1);
	on_thread(carry_fiber, 1);
	prof_fiber_end((uintptr_t)&fiber);
	prof_fiber_enter("heir", (uintptr_t)&fiber);
	churn(3, 1);
	prof_fiber_leave();
}

static void texts(void)
{
	static const size_t sizes[] = { 0,	1,     3,     7,       8,
					9,	255,   256,   4096,    4097,
					65535,	65536, 70000, 1 << 20, (1 << 20) + 1,
					3 << 20 };

	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		char *text = calloc(1, sizes[i] + 1);

		for (size_t j = 0; j < sizes[i]; j++)
			text[j] = (char)('a' + j % 23);
		prof_zone_begin(text);
		prof_zone_text(text);
		prof_mark(text);
		prof_markf("%s", text);
		prof_counter(text, (double)i);
		prof_zone_end();
		free(text);
	}
}

static void *leave_open(void *unused)
{
	prof_zone_begin("thread");
	return unused;
}

static void unbalanced(void)
{
	prof_zone_end();
	on_thread(leave_open, 1);
	prof_zone_begin("outer");
	prof_zone_begin("whole");
	prof_zone_end();
	prof_zone_begin("inner");
}

static void forks(void)
{
	prof_zone_begin("parent");
	if (!fork()) {
		prof_zone_end();
		prof_zone_begin("child");
		execlp("sleep", "sleep", "0.2", NULL);
	}
	wait(NULL);
	prof_zone_end();
}

static void names(void)
{
	prof_zone_begin("outer");
	for (int i = 1; i < (1 << 18) + 100; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);
		PROF_ZONE(name);
	}
	prof_zone_end();
	PROF_ZONE("1");
}

static void deep(void)
{
	for (int i = 0; i < 65536 + 5; i++)
		prof_zone_begin("deep");
	for (int i = 0; i < 65536 + 5; i++)
		prof_zone_end();
}

static atomic_int handled;

static void handle(int number)
{
	PROF_ZONE("handler");

	prof_mark(number == SIGALRM ? "signal" : "wrong");
	handled++;
}

static void *pester(void *target)
{
	for (int sent = 0; sent < 300; sent++) {
		pthread_kill(*(pthread_t *)target, SIGALRM);
		while (handled == sent)
			usleep(20);
	}
	return NULL;
}

static void signals(void)
{
	pthread_t self = pthread_self(), thread;
	long count = 0;

	signal(SIGALRM, handle);
	pthread_create(&thread, NULL, pester, &self);
	for (; handled < 300; count++) {
		PROF_ZONE("work");

		churn(1, 77);
	}
	pthread_join(thread, NULL);
	fprintf(stderr, "%ld\n", count);
}

static void *chatter(void *unused)
{
	for (uint64_t i = 0;; i++) {
		PROF_ZONE("chatter");

		prof_markf("%d", (int)(i % 10));
		prof_span_begin("span", (uint64_t)pthread_self());
		prof_span_end("span", (uint64_t)pthread_self());
		handled++;
	}
	return unused;
}

static void race(void)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, chatter, NULL);
	while (handled < 1000)
		usleep(100);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
#define MODE(name) { #name, name }
		MODE(heap),   MODE(times),   MODE(markers), MODE(others),
		MODE(fibers), MODE(texts),   MODE(forks),   MODE(names),
		MODE(deep),   MODE(signals), MODE(race),    MODE(unbalanced),
	};

	setvbuf(stdout, NULL, _IONBF, 0);
	for (int i = 1; i < count; i++)
		for (size_t j = 0; j < sizeof(modes) / sizeof(*modes); j++)
			if (!strcmp(arguments[i], modes[j].name))
				modes[j].run();
	puts("ok");
}
