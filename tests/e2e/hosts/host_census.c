// Prints its own descriptors, thread count, signal state and children after some work,
// as sandboxes and leak tests do. Anything the profiler keeps in the process shows.
//
// expect: allocs main;work == 50000
#include "tests/e2e/host.h"

#include <dirent.h>

NOINLINE void work(void)
{
	CHURN(50000, 64);
}

static int entries(const char *path)
{
	int count = 0;
	DIR *dir = opendir(path);
	CHECK(dir);
	for (struct dirent *entry; (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	closedir(dir);
	return count;
}

int main(void)
{
	work();
	say("threads: %d", entries("/proc/self/task"));
	say("descriptors: %d", entries("/proc/self/fd") - 1);
	sigset_t blocked;
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	unsigned long handled = 0, ignored = 0, masked = 0;
	for (int number = 1; number <= 64; number++) {
		struct sigaction current;
		if (sigaction(number, NULL, &current) != 0)
			continue;
		if (current.sa_handler == SIG_IGN)
			ignored |= 1UL << (number - 1);
		else if (current.sa_handler != SIG_DFL)
			handled |= 1UL << (number - 1);
		if (sigismember(&blocked, number))
			masked |= 1UL << (number - 1);
	}
	say("signals handled: %lx, ignored: %lx, blocked: %lx", handled, ignored, masked);
	return ok();
}
