// Loads plugins found only through the caller's RUNPATH and $ORIGIN. dlopen searches on
// behalf of whoever called it, so a plain wrapper around it breaks the search. A pending
// dlerror must also survive allocation.
//
// build: mkdir -p {dir}/plugins/private
// build: cc -O2 -g -shared -fPIC -DINNER {src} -o {dir}/plugins/private/libinner.so
// build: cc -O2 -g -shared -fPIC -DOUTER {src} -o {dir}/plugins/libouter.so -Wl,--enable-new-dtags,-rpath,'$ORIGIN/private'
// build: cc -O2 -g {src} -o {out} -Wl,--enable-new-dtags,-rpath,'$ORIGIN/plugins'
// expect: allocs main;outer_entry;inner_entry == 12
// expect: allocs main;inner_entry == 12
#include "tests/e2e/host.h"

#if defined(INNER)
NOINLINE void inner_entry(void)
{
	CHURN(12, 120);
}
#elif defined(OUTER)
NOINLINE void outer_entry(void)
{
	find(dlopen("libinner.so", RTLD_NOW), "inner_entry")();
}
#else
int main(void)
{
	CHECK(dlopen("libinner.so", RTLD_NOW) == NULL);
	CHURN(10, 10);
	const char *error = dlerror();
	CHECK(error && strstr(error, "libinner.so"));
	find(dlopen("libouter.so", RTLD_NOW), "outer_entry")();
	find(dlopen("$ORIGIN/plugins/private/libinner.so", RTLD_NOW), "inner_entry")();
	return ok();
}
#endif
