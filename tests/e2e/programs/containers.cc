// Allocates only through the standard library's wrappers.
#include "tests/e2e/host.h"

#include <vector>

NOINLINE void fill_vector()
{
	for (int i = 0; i < 40; i++)
		escape(std::vector<int>(100).data());
}

NOINLINE void copy_text()
{
	for (int i = 0; i < 30; i++)
		free(opaque(strdup(opaque("text"))));
}

int main()
{
	fill_vector();
	copy_text();
	return ok();
}
