// Allocates a block just over 4 GiB twice and never touches it. A 32-bit size field
// turns it into 12345 bytes, and a profiler that touches it makes it resident.
//
// expect: alloc-bytes main;huge == 8589959282
// expect: live-bytes huge == 4294979641
// expect: peak-bytes huge == 4294979641
#include "tests/e2e/host.h"

#include <sys/resource.h>

NOINLINE void *huge(void)
{
	void *block = malloc(opaque(4096 * MIB + 12345));
	if (!block)
		skip("cannot reserve 4 GiB");
	return block;
}

int main(void)
{
	free(huge());
	escape(huge());
	struct rusage usage;
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 400 * 1024);
	return ok();
}
