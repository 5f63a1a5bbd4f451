// Has its own malloc and free, which hides the heap and the loader's unloading. Its CPU time must
// still be named rightly, also in a library that takes another's address.
//
// build: cc -O2 -g -fPIC -shared -DWORK=in_first {src} -o {dir}/first.so
// build: cc -O2 -g -fPIC -shared -DWORK=in_other {src} -o {dir}/other.so
// build: cc -O2 -g -fno-builtin {src} -o {out} -Wl,-rpath,{dir}
// expect-gap: own-malloc
// expect: cpu main;...;in_first >= 100000000
// expect: cpu main;...;in_other >= 100000000
#include "tests/e2e/host.h"

#include "tests/e2e/burn.h"

#ifdef WORK
NOINLINE void WORK(void)
{
	BURN(200);
}
#else
void *__libc_malloc(size_t size);
void __libc_free(void *block);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

void free(void *block)
{
	__libc_free(block);
}

static void visit(const char *path, const char *function)
{
	void *library = dlopen(path, RTLD_NOW);

	find(library, function)();
	CHECK(dlclose(library) == 0);
}

int main(void)
{
	visit("first.so", "in_first");
	visit("other.so", "in_other");
	return ok();
}
#endif
