// Follows a script of calls that start, stop and pause its recording, and of work between them.
// build: cc -O2 -g {src} -o {out} -pthread
// build: cc -O2 -g {src} -o {out}-linked -pthread -Wl,--no-as-needed,-rpath,{lib} -L{lib} -lprof
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent/prof.h"

#define SITE __attribute__((noipa)) static

enum { BLOCKS = 100, BURN_MS = 60 };

static void *held[BLOCKS], *volatile sink, **volatile hooks;
static atomic_int orders, orders_done;

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define WORK(name)                                                   \
	SITE void name(void)                                         \
	{                                                            \
		PROF_ZONE(#name);                                    \
		for (int i = 0; i < BLOCKS; i++)                     \
			sink = malloc(10);                           \
		prof_pool_alloc(#name, NULL, sink, 1);               \
		prof_mark(#name);                                    \
		for (long end = cpu_ms() + BURN_MS; cpu_ms() < end;) \
			for (volatile int i = 0; i < 20000; i++)     \
				;                                    \
		usleep(30000);                                       \
	}
WORK(seen)
WORK(unseen)

SITE void hold(void)
{
	for (int i = 0; i < BLOCKS; i++)
		held[i] = malloc(1000);
}

SITE void release(void)
{
	for (int i = 0; i < BLOCKS; i++)
		free(held[i]);
}

/* The only way to the blocks of hang(). */
SITE void anchor(void)
{
	hooks = realloc(hooks, (hooks ? 50 : 1) * sizeof(held));
}

SITE void hang(void)
{
	for (int i = 0; i < BLOCKS; i++)
		hooks[i] = malloc(200);
}

SITE void lose(void)
{
	for (int i = 0; i < BLOCKS; i++)
		sink = malloc(300);
	sink = NULL;
}

SITE void *obey(void *unused)
{
	for (;; usleep(1000)) {
		if (orders_done < orders) {
			seen();
			orders_done++;
		}
	}
	return unused;
}

SITE void *chatter(void *turns)
{
	for (unsigned i = 0;; i++) {
		PROF_ZONE("chatter");
		void *block = malloc(16);

		prof_pool_alloc("chatter", &block, block, 8);
		prof_counter("round", i);
		prof_pool_free("chatter", &block, block);
		sink = block;
		free(block);
		if (turns && i % 64 == 0)
			i % 128 ? prof_stop() : prof_resume();
		if (i % 64 == 0)
			usleep(100);
	}
	return NULL;
}

static void *visit(void *name)
{
	PROF_ZONE(name);
	prof_zone_value(1);
	return NULL;
}

static void *peek(void *name)
{
	for (int i = 0; i < 3; i++) {
		PROF_ZONE(name);
	}
	return NULL;
}

/* Each thread takes over the ring of the one before. */
static void relay(void *(*work)(void *), char *name)
{
	for (int i = 0; i < 300; i++) {
		pthread_t id;

		pthread_create(&id, NULL, work, name);
		pthread_join(id, NULL);
	}
}

static void in_child(void (*work)(void))
{
	if (!fork()) {
		work();
		exit(0);
	}
	wait(NULL);
}

static void start(void)
{
	if (prof_start() != 0)
		puts("not started");
}

static void stop(void)
{
	prof_stop();
}

static void bracket(void)
{
	start();
	seen();
	prof_stop();
}

static void thread(void *(*work)(void *), void *argument)
{
	pthread_t id;

	pthread_create(&id, NULL, work, argument);
}

static void follow(const char *step)
{
#define STEP(name, action)         \
	if (!strcmp(step, name)) { \
		action;            \
		return;            \
	}
	STEP("start", start())
	STEP("stop", prof_stop())
	STEP("pause", prof_pause())
	STEP("resume", prof_resume())
	STEP("seen", seen())
	STEP("unseen", unseen())
	STEP("hold", hold())
	STEP("release", release())
	STEP("anchor", anchor())
	STEP("hang", hang())
	STEP("lose", lose())
	STEP("begin", prof_zone_begin("across"))
	STEP("end", prof_zone_end())
	STEP("send", prof_flow_begin("letter", 1))
	STEP("receive", prof_flow_end("letter", 1))
	STEP("count", static int level; prof_counter("level", ++level))
	STEP("ask", printf("%d\n", prof_is_recording()))
	STEP("wait", puts("paused"); fflush(stdout); getchar())
	STEP("child-seen", in_child(seen))
	STEP("child-unseen", in_child(unseen))
	STEP("child-stop", in_child(stop))
	STEP("child-bracket", in_child(bracket))
	STEP("visitors", relay(visit, "visit"))
	STEP("peekers", relay(peek, "peek"))
	STEP("hire", thread(obey, NULL))
	STEP("order", for (orders++; orders_done < orders;) usleep(1000))
	STEP("chatter", thread(chatter, NULL); thread(chatter, held))
	STEP("flicker", for (int i = 0; i < 20; i++)(start(), usleep(200), prof_stop()))
	abort();
}

int main(int argc, char **argv)
{
	setbuf(stdout, NULL);
	for (int i = 1; i < argc; i++)
		follow(argv[i]);
	puts("ok");
}
