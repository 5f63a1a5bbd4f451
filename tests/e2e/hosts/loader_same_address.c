// Alternates two libraries at one address, with the same code offsets but different names
// and frame sizes. Anything cached by address, names or unwind rules, goes stale at dlclose.
//
// build: cc -O2 -g -shared -fPIC -DENTRY=from_aaa -DPAD=200 -DCOUNT=10 {src} -o {dir}/liba.so -Wl,-Ttext-segment=0x200000000000
// build: cc -O2 -g -shared -fPIC -DENTRY=from_bbb -DPAD=3000 -DCOUNT=30 {src} -o {dir}/libb.so -Wl,-Ttext-segment=0x200000000000
// build: cc -O2 -g {src} -o {out}
// run: {out} {dir}/liba.so {dir}/libb.so
// expect: live-allocs main;visit;from_aaa == 50
// expect: live-allocs main;visit;from_bbb == 150
#include "tests/e2e/host.h"

#ifdef ENTRY
NOINLINE void ENTRY(void)
{
	char pad[PAD];
	escape(pad);
	LEAK(COUNT, 64);
}
#else
NOINLINE uintptr_t visit(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	action entry = find(library, name);
	entry();
	CHECK(dlclose(library) == 0 && dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
	return (uintptr_t)entry;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	for (int i = 0; i < 5; i++) {
		uintptr_t first = visit(argv[1], "from_aaa");
		CHECK(visit(argv[2], "from_bbb") == first);
	}
	return ok();
}
#endif
