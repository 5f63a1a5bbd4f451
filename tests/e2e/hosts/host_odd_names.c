// Has a path, arguments and thread names full of quotes, newlines and invalid UTF-8, a
// 100 kB argument, and a TMPDIR too long for a socket address. The report must stay valid JSON.
//
// build: cc -O2 -g {src} -o {out} -pthread
// build: mkdir {dir}/a-temporary-folder-whose-name-alone-is-longer-than-the-hundred-and-eight-bytes-that-fit-in-a-unix-socket-address
// env: TMPDIR={dir}/a-temporary-folder-whose-name-alone-is-longer-than-the-hundred-and-eight-bytes-that-fit-in-a-unix-socket-address
// expect: allocs main;oddly_started == 10
// expect: allocs oddly_named == 60
#include "tests/e2e/host.h"

#include <sys/prctl.h>

#define ODD_PATH "./a) \"b\";\n\xff\xfe c"

NOINLINE void oddly_started(void)
{
	CHURN(10, 100);
}

NOINLINE void *oddly_named(void *name)
{
	char kept[16];
	CHECK(prctl(PR_SET_NAME, name) == 0);
	CHURN(20, 100);
	CHECK(prctl(PR_GET_NAME, kept) == 0 && strncmp(kept, name, 15) == 0);
	return NULL;
}

int main(int argc, char **argv)
{
	static char long_argument[100001];
	memset(long_argument, 0xc3, sizeof long_argument - 1);
	if (argc == 1) {
		CHECK(strlen(getenv("TMPDIR")) > 108);
		copy_file(argv[0], ODD_PATH);
		execl(ODD_PATH, "\x80\"\\", long_argument, "", "%s%n\n", (char *)NULL);
		return 1;
	}
	CHECK(argc == 4 && !strcmp(argv[1], long_argument) && !*argv[2] &&
	      !strcmp(argv[3], "%s%n\n"));
	oddly_started();
	join(start(oddly_named, "\xff\xc0\"\\\n;x 1", 0));
	join(start(oddly_named, "fourteen bytes\xe2\x82\xac is cut inside a character", 0));
	join(start(oddly_named, "", 0));
	return ok();
}
