// Survives a failed exec, then replaces itself twice. Every image must be recorded,
// and blocks live at an exec stay live although the next image reuses their addresses.
//
// build: cc -O2 -g -no-pie {src} -o {out}
// expect: live-bytes main;first_image == 1000
// expect: allocs main;freed_after_failed_exec == 1
// expect: live-allocs freed_after_failed_exec == 0
// expect: allocs main;second_image == 200
// expect: live-allocs second_image == 0
// expect: live-bytes main;third_image == 900
#include "tests/e2e/host.h"

#include <sys/personality.h>

NOINLINE void first_image(void)
{
	LEAK(10, 100);
}
NOINLINE void *freed_after_failed_exec(void)
{
	return ALLOC(77);
}
NOINLINE void second_image(void)
{
	CHURN(200, 100);
}
NOINLINE void third_image(void)
{
	LEAK(9, 100);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		personality(ADDR_NO_RANDOMIZE); /* where allowed, the heaps then coincide */
		execl(argv[0], argv[0], "1", (char *)NULL);
	} else if (argv[1][0] == '1') {
		first_image();
		void *block = freed_after_failed_exec();
		CHECK(execl("./absent", "absent", (char *)NULL) == -1 && errno == ENOENT);
		free(block);
		execl(argv[0], argv[0], "2", (char *)NULL);
	} else if (argv[1][0] == '2') {
		second_image();
		execl(argv[0], argv[0], "3", (char *)NULL);
	} else {
		third_image();
		return ok();
	}
	return 1;
}
