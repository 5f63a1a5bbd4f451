// Has a malloc of its own, and runs a program that has none. Only the first is a gap.
//
// expect-gap: own-malloc
// expect-json: len(coverage.gaps) == 1
#include "tests/e2e/host.h"

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

int main(void)
{
	reap(launch("/bin/true", NULL));
	return ok();
}
