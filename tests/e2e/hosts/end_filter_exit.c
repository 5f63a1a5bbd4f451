// A filter that reads all of stdin and leaves through _exit(42). The wrapper must pass
// the input in and the status out, and no destructor gets to flush anything.
//
// expect: live-allocs main;keeps_line == 1000
// expect: live-bytes main;keeps_line == 8890
#include "tests/e2e/host.h"

NOINLINE void keeps_line(const char *line)
{
	strcpy(ALLOC(strlen(line)), "");
}

int main(void)
{
	char line[64], wanted[64];
	int count = 0;
	while (fgets(line, sizeof line, stdin)) {
		snprintf(wanted, sizeof wanted, "line %d\n", count++);
		CHECK(strcmp(line, wanted) == 0);
		keeps_line(line);
	}
	CHECK(count == 1000);
	ok();
	_exit(42);
}
