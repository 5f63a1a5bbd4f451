// A linked library replaces operator new and delete with counting versions over malloc.
// A preloaded operator new comes first in lookup order and must neither bypass the
// replacement nor count its blocks twice.
//
// build: c++ -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libcounting.so
// build: c++ -O2 -g {src} -o {out} -L{dir} -lcounting -Wl,-rpath,{dir}
// expect: allocs main;objects == 104
// expect: live-bytes objects == 192
// expect: allocs main;arrays == 50
// expect: live-allocs arrays == 0
#include "tests/e2e/host.h"

#include <new>

#ifdef LIBRARY
long news, deletes;
void *operator new(size_t size)
{
	news++;
	return ALLOC(size);
}
void operator delete(void *block) noexcept
{
	deletes++;
	free(block);
}
void operator delete(void *block, size_t) noexcept
{
	deletes++;
	free(block);
}
#else
extern long news, deletes;
struct Object {
	char bytes[48];
};

NOINLINE void objects()
{
	for (int i = 0; i < 100; i++)
		delete opaque(new Object);
	for (int i = 0; i < 4; i++)
		escape(new Object);
}

/* The standard array forms call the replaced single forms. */
NOINLINE void arrays()
{
	for (int i = 0; i < 50; i++)
		delete[] opaque(new Object[3]);
}

int main()
{
	news = deletes = 0;
	objects();
	arrays();
	CHECK(news == 154 && deletes == 150);
	return ok();
}
#endif
