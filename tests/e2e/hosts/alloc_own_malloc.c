// Defines malloc itself, so no preloaded library sees its heap. That must not read as zero.
//
// build: cc -O2 -g -fno-builtin {src} -o {out}
// expect-gap: own-malloc
// expect-json: totals.allocs == null
// expect-json: totals.peak-bytes == null
// expect-json: processes.0.heap_coverage == "none"
#include "tests/e2e/host.h"

static _Alignas(16) char arena[MIB];
static size_t used;

void *malloc(size_t size)
{
	void *block = arena + used;

	used += (size + 15) / 16 * 16;
	CHECK(used <= sizeof(arena));
	return block;
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}
void *realloc(void *old, size_t size)
{
	return old ? memmove(malloc(size), old, size) : malloc(size);
}
void free(void *block)
{
	(void)block;
}

int main(void)
{
	char *copy = strdup("text");

	CHECK(copy >= arena && copy < arena + used);
	CHURN(100, 32);
	say("%zu bytes used", used);
	return ok();
}
