// A server has used up its descriptors, and a thread starts helpers while another allocates. So
// their files cannot be looked at first. Each descriptor closes on exec, so the helpers have
// plenty.
//
// build: cc -O2 -g -DHELPER {src} -o {dir}/plain
// build: cc -O2 -g -DHELPER -fsanitize=address -no-pie {src} -o {dir}/sanitized
// build: cc -O2 -g {src} -o {out} -pthread
// run: {out} {dir}/plain {dir}/sanitized
// env: ASAN_OPTIONS=detect_leaks=0
// flags: reserves-terabytes
// expect: allocs helper_works == 30
// expect: allocs storm == 100000
// expect-gap: sanitizer
#include "tests/e2e/host.h"

#ifdef HELPER
NOINLINE void helper_works(void)
{
	CHURN(10, 24);
}

int main(void)
{
	helper_works();
	say("%s", getenv("LD_PRELOAD") ?: "no preload");
	return 0;
}
#else
#include <spawn.h>
#include <sys/resource.h>

NOINLINE void *storm(void *unused)
{
	CHURN(100000, 40);
	return unused;
}

static void *start_helpers(void *paths)
{
	for (char **path = paths; *path; path++) {
		char *argv[] = { *path, NULL };
		pid_t pid;

		reap(launch(*path, NULL));
		CHECK(!posix_spawn(&pid, *path, NULL, NULL, argv, environ));
		reap(pid);
		CHECK(system(*path) == 0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3 && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }));
	while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
		;

	pthread_t allocator = start(storm, NULL, 0);

	join(start(start_helpers, argv + 1, 0));
	join(allocator);
	return ok();
}
#endif
