/*
 * jemalloc's mallocx family. Libraries test for these by weak references, and with the hooks loaded
 * they find them even where jemalloc is absent, so there the hooks do the work with plain malloc().
 */
#include "agent/heap.h"
#include "agent/leaks.h"
#include "preload/next.h"
#include "preload/optional.h"

#define FLAGS_ALIGNMENT(flags) ((size_t)1 << ((flags)&0x3f))
#define FLAG_ZERO 0x40

HOOK void *mallocx(size_t size, int flags);
HOOK void *rallocx(void *block, size_t size, int flags);
HOOK size_t xallocx(void *block, size_t size, size_t extra, int flags);
HOOK void dallocx(void *block, int flags);
HOOK void sdallocx(void *block, size_t size, int flags);

#define FUNCTIONS(X) X(mallocx) X(rallocx) X(xallocx) X(dallocx) X(sdallocx)
#define AS_POINTER(name) static __typeof__(name) *next_##name;
FUNCTIONS(AS_POINTER)

void jemalloc_resolve(void)
{
#define RESOLVE(name) next_##name = next_find(#name).address;
	FUNCTIONS(RESOLVE)
}

/*
 * A plugin may have brought jemalloc along. The search is slow, so a caller that it has failed for
 * is remembered until some module is unloaded.
 */
static void *find_late(const void *caller, const char *name)
{
	static struct caller_set without_jemalloc;

	if (caller_set_has(&without_jemalloc, caller))
		return NULL;

	void *found = next_find_for(caller, name).address;

	if (!found)
		caller_set_add(&without_jemalloc, caller);
	return found;
}

#define FIND(name)     \
	(next_table(), \
	 next_##name ?: (__typeof__(name) *)find_late(__builtin_return_address(0), #name))

static FORWARDS void *imitate_mallocx(size_t size, int flags)
{
	void *block = NULL;

	if (FLAGS_ALIGNMENT(flags) <= sizeof(void *))
		block = malloc(size);
	else if (posix_memalign(&block, FLAGS_ALIGNMENT(flags), size) != 0)
		return NULL;
	return block && flags & FLAG_ZERO ? memset(block, 0, malloc_usable_size(block)) : block;
}

void *mallocx(size_t size, int flags)
{
	__typeof__(mallocx) *real = FIND(mallocx);

	if (!real)
		return imitate_mallocx(size, flags);
	heap_outer_begin();

	void *block = real(size, flags);

	if (unlikely(agent.seeks_leaks) && next_mallocx)
		leaks_clear_block(block, 0, size);
	return heap_outer_end(block, size, ARCH_CALLER());
}

void *rallocx(void *block, size_t size, int flags)
{
	__typeof__(rallocx) *real = FIND(rallocx);
	void *resized;

	if (!real) {
		size_t old_size = malloc_usable_size(block);

		if ((resized = imitate_mallocx(size, flags))) {
			memcpy(resized, block, old_size < size ? old_size : size);
			free(block);
		}
		return resized;
	}
	heap_releasing(block, false);
	heap_outer_begin();
	if (!(resized = real(block, size, flags)))
		heap_release_failed(block);
	return heap_outer_end(resized, size, ARCH_CALLER());
}

/* The block never moves, so no other thread can get its address in between. */
size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
	__typeof__(xallocx) *real = FIND(xallocx);
	size_t usable = real ? real(block, size, extra, flags) : malloc_usable_size(block);

	if (usable >= size) {
		heap_releasing(block, false);
		heap_allocated(block, usable - size < extra ? usable : size + extra, ARCH_CALLER());
	}
	return usable;
}

void dallocx(void *block, int flags)
{
	__typeof__(dallocx) *real = FIND(dallocx);

	if (!real)
		return free(block);
	heap_releasing(block, false);
	real(block, flags);
}

void sdallocx(void *block, size_t size, int flags)
{
	__typeof__(sdallocx) *real = FIND(sdallocx);

	if (!real)
		return free(block);
	heap_releasing(block, false);
	real(block, size, flags);
}
