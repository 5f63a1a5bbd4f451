// Uses every C allocation entry point, with its zero-size and failing forms, and the
// libc functions that allocate for their caller. Profilers tend to miss or miscount a few.
//
// expect: allocs zero_size == 3
// expect: alloc-bytes zero_size == 0
// expect: live-allocs zero_size == 3
// expect: alloc-bytes zeroed == 600
// expect: allocs failing == 0
// expect: live-bytes survives_failure == 123
// expect: allocs realloc_from_null == 1
// expect: allocs realloc_steps == 3
// expect: alloc-bytes realloc_steps == 305040
// expect: live-bytes realloc_steps == 40
// expect: live-allocs realloc_from_null == 0
// expect: allocs realloc_to_zero == 1
// expect: live-allocs realloc_to_zero == 0
// expect: allocs array_realloc == 2
// expect: live-bytes array_realloc == 800
// expect: live-bytes by_posix_memalign == 1000
// expect: live-bytes by_aligned_alloc == 512
// expect: live-bytes by_memalign == 300
// expect: live-bytes by_valloc == 5000
// expect: live-bytes by_pvalloc == 6000
// expect: allocs by_strdup == 2
// expect: live-bytes by_strdup == 16
// expect: live-allocs by_asprintf == 1
// expect: live-allocs by_getline == 1
#include "tests/e2e/host.h"

#include <malloc.h>

#define KEEP_ALIGNED(call, alignment)                    \
	do {                                             \
		uintptr_t p = opaque((uintptr_t)(call)); \
		CHECK(p &&p % (alignment) == 0);         \
	} while (0)

NOINLINE void zero_size(void)
{
	LEAK(3, 0);
}
NOINLINE void *survives_failure(void)
{
	return ALLOC(123);
}
NOINLINE void *realloc_from_null(void)
{
	return realloc(opaque((char *)NULL), 50);
}
NOINLINE void realloc_to_zero(void)
{
	CHECK(realloc(ALLOC(70), opaque(0)) == NULL);
}
NOINLINE void by_aligned_alloc(void)
{
	KEEP_ALIGNED(aligned_alloc(256, 512), 256);
}
NOINLINE void by_memalign(void)
{
	KEEP_ALIGNED(memalign(128, 300), 128);
}
NOINLINE void by_valloc(void)
{
	KEEP_ALIGNED(valloc(5000), 4096);
}
NOINLINE void by_pvalloc(void)
{
	KEEP_ALIGNED(pvalloc(6000), 4096);
}

NOINLINE void zeroed(void)
{
	char *block = opaque((char *)calloc(20, 30));
	for (int i = 0; i < 600; i++)
		CHECK(block[i] == 0);
	free(block);
}

NOINLINE void failing(void *live)
{
	size_t half = opaque(SIZE_MAX / 2 + 2);
	void *untouched = &half;
	CHECK(!opaque((char *)malloc(half)) && errno == ENOMEM);
	CHECK(!opaque((char *)calloc(half, 2))); /* the product wraps round to 2 */
	CHECK(!opaque((char *)realloc(opaque((char *)live), half)));
	CHECK(!opaque((char *)reallocarray(opaque((char *)live), half, 2)));
	CHECK(posix_memalign(&untouched, opaque(24), 10) == EINVAL && untouched == &half);
	free(opaque((char *)NULL));
}

NOINLINE void realloc_steps(char *block)
{
	static const size_t sizes[] = { 5000, 300000, 40 };
	strcpy(block, "kept");
	for (int i = 0; i < 3; i++)
		CHECK((block = realloc(block, sizes[i])) && !strcmp(block, "kept"));
}

NOINLINE void array_realloc(void)
{
	void *block = reallocarray(NULL, 10, 8);
	CHECK(block && reallocarray(block, 100, 8));
}

NOINLINE void by_posix_memalign(void)
{
	void *block;
	CHECK(posix_memalign(&block, 64, 1000) == 0);
	KEEP_ALIGNED(block, 64);
}

NOINLINE void by_strdup(void)
{
	const char *text = opaque("ten chars.");
	escape(strdup(text));
	escape(strndup(text, 4));
}

NOINLINE void by_asprintf(void)
{
	char *text;
	CHECK(asprintf(&text, "%0500d", 1) == 500);
}

NOINLINE void by_getline(void)
{
	char *line = NULL;
	size_t capacity = 0;
	CHECK(getline(&line, &capacity, stdin) == 7);
}

int main(void)
{
	static char input_buffer[4096];
	CHECK(setvbuf(stdin, input_buffer, _IOFBF, sizeof input_buffer) == 0);
	zero_size();
	zeroed();
	failing(survives_failure());
	realloc_steps(realloc_from_null());
	realloc_to_zero();
	array_realloc();
	by_posix_memalign();
	by_aligned_alloc();
	by_memalign();
	by_valloc();
	by_pvalloc();
	by_strdup();
	by_asprintf();
	by_getline();
	return ok();
}
