// Takes the steps that its arguments name, in order, and then prints "ok".
#include "tests/e2e/host.h"

#include <sys/syscall.h>

enum { BLOCK_SIZE = 100 };

NOINLINE void keep(long count)
{
	LEAK(count, BLOCK_SIZE);
}
NOINLINE void churn(long count)
{
	CHURN(count, BLOCK_SIZE);
}

/* The child takes the remaining steps once its parent has ended. */
static void leave_child_behind(void)
{
	int parent_alive[2];
	char byte;

	CHECK(pipe(parent_alive) == 0);
	if (fork())
		exit(0);
	close(parent_alive[1]);
	CHECK(read(parent_alive[0], &byte, 1) == 0);
}

/* Overwrites every shared mapping, as a stray pointer might. It made none itself. */
static void scribble(unsigned seed, bool spares_header)
{
	static char maps[1 << 16];
	int fd = open("/proc/self/maps", O_RDONLY), count = 0;
	size_t size = 0;

	for (ssize_t got; (got = read(fd, maps + size, sizeof(maps) - 1 - size)) > 0;)
		size += (size_t)got;
	maps[size] = 0;
	close(fd);
	for (char *line = strtok(maps, "\n"); line; line = strtok(NULL, "\n")) {
		char *start, *end, mode[5];
		unsigned long offset;

		CHECK(sscanf(line, "%p-%p %4s %lx", &start, &end, mode, &offset) == 4);
		if (strcmp(mode, "rw-s") != 0 || (spares_header && offset == 0))
			continue;
		/* Seeds 0 and 255 are plain fills. */
		for (unsigned state = seed; start < end; start++)
			*start = (char)(seed % 255 ? (unsigned)rand_r(&state) : seed);
		count++;
	}
	say("scribbled: %s", count ? "yes" : "no");
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *step = argv[i], *equals = strchrnul(step, '=');
		long number = *equals ? atol(equals + 1) : 0;

#define IS(name) (equals - step == sizeof(name) - 1 && !strncmp(step, name, sizeof(name) - 1))
		if (IS("keep"))
			keep(number);
		else if (IS("churn"))
			churn(number);
		else if (IS("pause"))
			pause_for_line();
		else if (IS("pid"))
			say("%d", getpid());
		else if (IS("close"))
			close((int)number);
		else if (IS("hang"))
			pause();
		else if (IS("sleep-ms"))
			usleep((useconds_t)number * 1000);
		else if (IS("child"))
			reap(launch(argv[0], equals + 1));
		else if (IS("orphan"))
			leave_child_behind();
		else if (IS("scribble"))
			scribble((unsigned)number, false);
		else if (IS("scribble-rings"))
			scribble((unsigned)number, true);
		else if (IS("exit"))
			exit((int)number);
		else if (IS("_exit"))
			_exit((int)number);
		else if (IS("raw-exit"))
			syscall(SYS_exit_group, 0);
		else if (IS("raise"))
			raise((int)number);
		else if (IS("crash"))
			*opaque((volatile char *)NULL) = 0;
		else
			CHECK(IS("exec") && execv(argv[0], argv + i) == 0);
	}
	return ok();
}
