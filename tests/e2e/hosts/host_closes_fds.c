// Closes every descriptor above 2, then puts a file of its own on a thousand of them.
// A profiler's descriptor is first gone and then someone else's, not to be written or closed.
//
// expect: allocs main;after_closing == 100000
// expect: allocs main;after_dup2 == 100000
// expect: allocs in_new_thread == 100
// expect: allocs main;in_new_child == 100
#include "tests/e2e/host.h"

#include <sys/stat.h>

NOINLINE void after_closing(void)
{
	CHURN(100000, 32);
}
NOINLINE void after_dup2(void)
{
	CHURN(100000, 32);
}
NOINLINE void *in_new_thread(void *unused)
{
	CHURN(100, 32);
	return unused;
}
NOINLINE void in_new_child(void)
{
	CHURN(100, 32);
}

static void check_untouched(ino_t inode)
{
	struct stat now;
	for (int fd = 3; fd < 1000; fd++)
		CHECK(fstat(fd, &now) == 0 && now.st_ino == inode && now.st_size == 0);
}

int main(void)
{
	struct stat own;
	CHURN(1, 32);
	closefrom(3);
	after_closing();
	CHECK(open("own", O_RDWR | O_CREAT, 0600) == 3 && fstat(3, &own) == 0);
	for (int fd = 4; fd < 1000; fd++)
		CHECK(dup2(3, fd) == fd);
	after_dup2();
	join(start(in_new_thread, NULL, 0));
	pid_t pid = fork();
	if (pid == 0) {
		in_new_child();
		check_untouched(own.st_ino);
		exit(0);
	}
	reap(pid);
	check_untouched(own.st_ino);
	return ok();
}
