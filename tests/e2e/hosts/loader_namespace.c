// Allocates through a second libc, which no hook is in front of.
//
// expect-gap: dlmopen
#include "tests/e2e/host.h"

int main(void)
{
	void *(*allocate)(size_t) =
		(void *)find(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "malloc");

	CHECK(allocate(10));
	return ok();
}
