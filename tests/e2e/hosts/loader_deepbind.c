// A plugin loaded with RTLD_DEEPBIND binds malloc and free straight to libc, past any
// preload, and trades blocks with the program. Its blocks go unseen and the program's look
// leaked. Dropping the flag is no cure: the plugin relies on it to find its own symbols first.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libdeep.so
// build: cc -O2 -g -rdynamic {src} -o {out}
// run: {out} {dir}/libdeep.so
// expect: allocs main;program_makes == 50
// expect: live-allocs program_makes == 0
// expect: allocs main;plugin_makes == 50
// expect: live-bytes plugin_makes == 7000
#include "tests/e2e/host.h"

#ifdef LIBRARY
int defined_by_plugin = 1;
NOINLINE void *plugin_makes(void)
{
	CHECK(defined_by_plugin);
	return ALLOC(700);
}
NOINLINE void plugin_frees(void *block)
{
	free(block);
}
#else
int defined_by_plugin = 0;
NOINLINE void *program_makes(void)
{
	return ALLOC(90);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), *blocks[50];
	CHECK(library);
	void *(*makes)(void) = (void *(*)(void))dlsym(library, "plugin_makes");
	void (*frees)(void *) = (void (*)(void *))dlsym(library, "plugin_frees");
	for (int i = 0; i < 50; i++)
		blocks[i] = program_makes();
	for (int i = 0; i < 50; i++)
		frees(blocks[i]);
	for (int i = 0; i < 50; i++)
		blocks[i] = makes();
	for (int i = 0; i < 40; i++)
		free(blocks[i]);
	return ok();
}
#endif
