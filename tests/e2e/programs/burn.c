// Spends known amounts of CPU time in the ways that its arguments name, and then prints "ok".
//
// build: cc -O2 -g {src} -o {out} -pthread
// build: cc -O2 -g {src} -o static -pthread -static -DWITHOUT_LOADER
// build: cc -O2 -g {src} -o first.so -shared -fPIC -DPLUGIN=in_first_plugin
// build: cc -O2 -g {src} -o second.so -shared -fPIC -DPLUGIN=in_second_plugin
#include "tests/e2e/host.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "tests/e2e/burn.h"

#define DEFINE_SPINNER(name)        \
	NOINLINE void name(long ms) \
	{                           \
		BURN(ms);           \
	}

#ifdef PLUGIN
DEFINE_SPINNER(PLUGIN)
#else
DEFINE_SPINNER(spin)
DEFINE_SPINNER(at_depth)
DEFINE_SPINNER(in_thread)
DEFINE_SPINNER(in_fork)
DEFINE_SPINNER(in_handler)

NOINLINE void descend(long depth)
{
	char pad[256];

	memset(pad, 0, sizeof(pad));
	escape(pad);
	if (depth)
		descend(depth - 1);
	else
		at_depth(200);
}

NOINLINE void *thread_main(void *ms)
{
	prctl(PR_SET_NAME, "spinner");
	in_thread((long)ms);
	return NULL;
}

NOINLINE void handle(int number)
{
	(void)number;
	in_handler(200);
}

NOINLINE void read_clock(long ms)
{
	struct timespec now;

	FOR_CPU_US(ms * 1000) for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE void read_zeroes(long ms)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	FOR_CPU_US(ms * 1000) CHECK(read(fd, buffer, sizeof(buffer)) > 0);
}

NOINLINE void churn(long ms)
{
	FOR_CPU_US(ms * 1000) CHURN(10000, 2000);
}

NOINLINE void touch_pages(long count)
{
	size_t size = (size_t)count * 4096;
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	madvise(start, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += 4096)
		start[offset] = 1;
}

static void fork_briefly(long count)
{
	while (count--) {
		pid_t child = fork();

		if (child == 0) {
			FOR_CPU_US(300) SPIN(20000);
			_exit(0);
		}
		reap(child);
	}
}

NOINLINE void between_forks(long count)
{
	while (count--) {
		FOR_CPU_US(600) SPIN(20000);
		reap(fork() ?: (_exit(0), 0));
	}
}

/* For a while /proc does not show the program that perf has told of, as in the middle of exec. */
static void go_incognito(void)
{
	char name[16];

	CHECK(prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, "other") == 0);
	usleep(20000);
	CHECK(prctl(PR_SET_NAME, name) == 0);
	usleep(300000);
}

/* system() waits inside libc, where no hook sees it. */
static void run_by_system(const char *command, int count)
{
	while (count--)
		CHECK(system(command) == 0);
}

static void use_plugin(const char *path, const char *name)
{
#ifndef WITHOUT_LOADER
	void *plugin = dlopen(path, RTLD_NOW);

	((void (*)(long))(void *)find(plugin, name))(150);
	dlclose(plugin);
#endif
}

/* What the kernel has charged this process and the children that it has waited for. */
static void say_charged(void)
{
	long us = 0;

	for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
		struct rusage usage;

		getrusage(who, &usage);
		us += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
		      usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
	}
	say("%ld000", us);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *step = argv[i], *equals = strchrnul(step, '=');
		long number = *equals ? atol(equals + 1) : 0;
		pid_t child;

#define IS(name) (equals - step == sizeof(name) - 1 && !strncmp(step, name, sizeof(name) - 1))
		if (IS("spin"))
			spin(number);
		else if (IS("descend"))
			descend(number);
		else if (IS("thread"))
			join(start(thread_main, (void *)number, 0));
		else if (IS("fork"))
			(child = fork()) ? reap(child) : (in_fork(number), _exit(0));
		else if (IS("child"))
			reap(launch(argv[0], equals + 1));
		else if (IS("brief-forks"))
			fork_briefly(number);
		else if (IS("between-forks"))
			between_forks(number);
		else if (IS("system"))
			run_by_system(equals + 1, 15);
		else if (IS("handler"))
			signal(SIGUSR1, handle), raise(SIGUSR1);
		else if (IS("clock"))
			read_clock(number);
		else if (IS("zeroes"))
			read_zeroes(number);
		else if (IS("churn"))
			churn(number);
		else if (IS("pages"))
			touch_pages(number);
		else if (IS("in_first_plugin") || IS("in_second_plugin"))
			use_plugin(equals + 1, strndupa(step, (size_t)(equals - step)));
#ifndef WITHOUT_LOADER
		else if (IS("load"))
			CHECK(dlopen(equals + 1, RTLD_NOW));
#endif
		else if (IS("sleep"))
			usleep((useconds_t)number * 1000);
		else if (IS("incognito"))
			go_incognito();
		else if (IS("unlink"))
			CHECK(unlink(argv[0]) == 0);
		else if (IS("pause"))
			pause_for_line();
		else if (IS("charged"))
			say_charged();
		else
			CHECK(IS("raise") && raise((int)number) == 0);
	}
	return ok();
}
#endif
