// Allocates below alloca, a variable-length array, a realigned frame and a 200 KiB
// frame. Their unwind rules need rbp and DWARF expressions, and outgrow a copied stack.
//
// expect: allocs main;with_alloca;with_vla;realigned;very_large;leaf == 200
// expect: alloc-bytes main;with_alloca;with_vla;realigned;very_large;leaf == 20100
// expect-json: coverage.truncated_stacks == 0
#include "tests/e2e/host.h"

#include <alloca.h>

NOINLINE void leaf(size_t n)
{
	CHURN(1, n);
}

NOINLINE void very_large(size_t n)
{
	char pad[200 * KIB];
	escape(pad);
	leaf(n);
}

/* Over-alignment together with alloca makes gcc describe the frame by an expression. */
NOINLINE void realigned(size_t n)
{
	_Alignas(256) char block[256];
	escape(alloca(n));
	escape(block);
	CHECK(opaque((uintptr_t)block) % 256 == 0);
	very_large(n);
}

NOINLINE void with_vla(size_t n)
{
	long array[n];
	escape(array);
	realigned(n);
}

NOINLINE void with_alloca(size_t n)
{
	escape(alloca(n * 24));
	with_vla(n);
}

int main(void)
{
	for (size_t n = 1; n <= 200; n++)
		with_alloca(n);
	return ok();
}
