// Loads a plugin by a relative path, and first calls it after it has left that folder. It starts
// a helper from a vfork child that names and confines itself, which must not count for the parent.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libnear.so
// build: cc -O2 -g {src} -o {out} -Wl,-z,now
// run: {out} {dir}
// expect: allocs main;plugin_works == 10
// expect: allocs main;helper_works == 5
// expect-json: processes.0.threads.0.name == "server"
#include "tests/e2e/host.h"

#ifdef LIBRARY
NOINLINE void plugin_works(void)
{
	CHURN(10, 24);
}
#else
#include <sys/prctl.h>

NOINLINE void helper_works(void)
{
	CHURN(5, 24);
}

NOINLINE void start_helper(const char *path)
{
	pid_t child = vfork();

	if (!child) {
		/* NOLINTBEGIN(clang-analyzer-unix.Vfork): launchers do so. */
		prctl(PR_SET_NAME, "helper");
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		/* NOLINTEND(clang-analyzer-unix.Vfork) */
		execl(path, path, (char *)NULL);
		_exit(127);
	}
	reap(child);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		helper_works();
		return 0;
	}
	CHECK(!prctl(PR_SET_NAME, "server") && !chdir(argv[1]));

	action plugin_works = find(dlopen("./libnear.so", RTLD_NOW), "plugin_works");

	CHECK(!chdir("/"));
	start_helper(argv[0]);
	plugin_works();
	return ok();
}
#endif
