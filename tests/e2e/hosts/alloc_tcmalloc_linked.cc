// Links tcmalloc, whose operator new never calls malloc, and checks that it serves every block.
//
// build: c++ -O2 -g {src} -o {out} -pthread -ltcmalloc_minimal
// expect: live-bytes main;with_malloc == 3000
// expect: allocs main;with_new == 51
// expect: live-bytes with_new == 700
// expect: allocs worker == 1000
#include "tests/e2e/host.h"

extern "C" int MallocExtension_GetOwnership(const void *block);
enum { OWNED = 1 };

NOINLINE void with_malloc()
{
	for (int i = 0; i < 30; i++)
		CHECK(MallocExtension_GetOwnership(ALLOC(100)) == OWNED);
}

NOINLINE void with_new()
{
	for (int i = 0; i < 50; i++)
		delete opaque(new long);
	CHECK(MallocExtension_GetOwnership(new char[700]()) == OWNED);
}

NOINLINE void *worker(void *unused)
{
	CHURN(1000, 24);
	return unused;
}

int main()
{
	with_malloc();
	with_new();
	join(start(worker, nullptr, 0));
	return ok();
}
