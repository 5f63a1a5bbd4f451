#include "collector/symbols/lazy_library.h"

#include <dlfcn.h>
#include <stddef.h>

void *lazy_library_function(const char *soname, const char *name)
{
	void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);

	return library ? dlsym(library, name) : NULL;
}
