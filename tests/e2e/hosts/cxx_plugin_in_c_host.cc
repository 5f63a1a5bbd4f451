// A C program loads a C++ plugin privately, so the only operator new is in a library that came
// late and is in no global scope. It is unloaded and loaded again.
//
// build: c++ -O2 -g -shared -fPIC {src} -o {dir}/plugin.so
// build: cc -O2 -g -x c {src} -o {out}
// run: {out} {dir}/plugin.so
// expect: allocs main;plugin_entry;makes_objects == 42
// expect: live-bytes makes_objects == 1000
#include "tests/e2e/host.h"

#ifdef __cplusplus
#include <new>

NOINLINE void makes_objects()
{
	for (int i = 0; i < 20; i++)
		delete opaque(new long);
	escape(new char[500]);
}

extern "C" NOINLINE void plugin_entry()
{
	makes_objects();
	try {
		escape(operator new(opaque(SIZE_MAX / 2)));
	} catch (const std::bad_alloc &) {
		say("caught bad_alloc");
	}
}
#else
int main(int argc, char **argv)
{
	CHECK(argc == 2 && !dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD));
	for (int i = 0; i < 2; i++) {
		void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);

		find(plugin, "plugin_entry")();
		CHECK(dlclose(plugin) == 0);
	}
	return ok();
}
#endif
