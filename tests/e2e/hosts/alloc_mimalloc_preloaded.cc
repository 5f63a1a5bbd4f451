// Runs with mimalloc already in LD_PRELOAD, which must stay in effect. Its own operator
// new and strdup never call malloc, so hooking the C allocator alone misses them.
//
// build: c++ -O2 -g {src} -o {out}.probe -l:libmimalloc.so.2
// build: c++ -O2 -g {src} -o {out}
// env: LD_PRELOAD=libmimalloc.so.2
// expect: allocs main;with_malloc == 105
// expect: live-bytes with_malloc == 400
// expect: allocs main;with_new == 203
// expect: live-bytes with_new == 3000
// expect: live-bytes main;with_strdup == 9
#include "tests/e2e/host.h"

static bool (*in_mimalloc_heap)(const void *);

NOINLINE void with_malloc()
{
	CHURN(100, 80);
	for (int i = 0; i < 5; i++)
		CHECK(in_mimalloc_heap(ALLOC(80)));
}

NOINLINE void with_new()
{
	for (int i = 0; i < 200; i++)
		delete opaque(new long(i));
	for (int i = 0; i < 3; i++)
		CHECK(in_mimalloc_heap(new char[1000]()));
}

NOINLINE void with_strdup()
{
	CHECK(in_mimalloc_heap(strdup(opaque("mimalloc"))));
}

int main()
{
	in_mimalloc_heap = (bool (*)(const void *))dlsym(RTLD_DEFAULT, "mi_is_in_heap_region");
	CHECK(in_mimalloc_heap);
	with_malloc();
	with_new();
	with_strdup();
	return ok();
}
