// Confines itself like a network service (chroot to an empty folder, then an unprivileged
// user) and only then starts a thread and a child. No path, /proc included, can be opened.
//
// expect: allocs main;confined == 100000
// expect: allocs confined_thread == 200
// expect: live-bytes main;confined_child == 3000
// expect-json: len(processes) == 2
#include "tests/e2e/host.h"

#include <grp.h>
#include <sys/stat.h>

NOINLINE void confined(void)
{
	CHURN(100000, 64);
}
NOINLINE void *confined_thread(void *unused)
{
	CHURN(200, 64);
	return unused;
}
NOINLINE void confined_child(void)
{
	LEAK(30, 100);
}

int main(void)
{
	CHECK(mkdir("empty", 0555) == 0 && chdir("empty") == 0);
	if (chroot(".") != 0 || setgroups(0, NULL) != 0 || setgid(65534) != 0 || setuid(65534) != 0)
		skip("needs root");
	CHECK(access("/proc", F_OK) == -1);
	confined();
	join(start(confined_thread, NULL, 0));
	pid_t pid = fork();
	if (pid == 0) {
		confined_child();
		exit(0);
	}
	reap(pid);
	return ok();
}
