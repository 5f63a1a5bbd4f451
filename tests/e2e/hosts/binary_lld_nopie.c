// An lld-linked program and library, whose file offsets differ from their addresses, and
// a non-PIE child that takes malloc's address, which makes its own PLT stub the official one.
//
// build: clang -O2 -g -fuse-ld=lld -shared -fPIC -DLIBRARY {src} -o {dir}/liblld.so
// build: clang -O2 -g -fuse-ld=lld -fPIE -pie {src} -o {out} -L{dir} -llld -Wl,-rpath,{dir}
// build: cc -O2 -g -fno-pie -no-pie -DFIXED {src} -o {out}.fixed
// run: {out} {out}.fixed
// expect: allocs main;in_lld_program;in_lld_library == 17
// expect: allocs main;at_fixed_address == 19
#include "tests/e2e/host.h"

void in_lld_library(void);

#if defined(LIBRARY)
NOINLINE void in_lld_library(void)
{
	CHURN(17, 100);
}
#elif defined(FIXED)
NOINLINE void at_fixed_address(void *(*allocate)(size_t))
{
	for (int i = 0; i < 19; i++)
		free(allocate(100));
}
int main(void)
{
	at_fixed_address(malloc);
	return 0;
}
#else
NOINLINE void in_lld_program(void)
{
	in_lld_library();
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	in_lld_program();
	reap(launch(argv[1], NULL));
	return ok();
}
#endif
