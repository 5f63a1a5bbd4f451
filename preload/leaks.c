/*
 * Under --leaks=on these stand between the hooks and the allocator, so that the usual path pays
 * nothing for them. A recycled block must not bring its old pointers back to life.
 */
#include "agent/leaks.h"

#include "agent/heap.h"
#include "agent/lifecycle.h"
#include "agent/stubs.h"
#include "preload/next.h"

#define FUNCTIONS(X) X(malloc) X(free) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign)
#define AS_POINTER(name) static __typeof__(name) *real_##name;
FUNCTIONS(AS_POINTER)

static FORWARDS void *clean_malloc(size_t size)
{
	return leaks_clear_block(real_malloc(size), 0, size);
}

static FORWARDS void clean_free(void *block)
{
	real_free(block);
	arch_wipe_stack(NULL);
}

static FORWARDS void *clean_realloc(void *block, size_t size)
{
	if (block && !heap_block_size)
		return real_realloc(block, size);

	size_t kept = block ? heap_block_size(block) : 0;

	return leaks_clear_block(real_realloc(block, size), kept, size);
}

static FORWARDS int clean_posix_memalign(void **result, size_t alignment, size_t size)
{
	int error = real_posix_memalign(result, alignment, size);

	if (!error)
		leaks_clear_block(*result, 0, size);
	return error;
}

static FORWARDS void *clean_aligned_alloc(size_t alignment, size_t size)
{
	return leaks_clear_block(real_aligned_alloc(alignment, size), 0, size);
}

static FORWARDS void *clean_memalign(size_t alignment, size_t size)
{
	return leaks_clear_block(real_memalign(alignment, size), 0, size);
}

/* An allocator that lacks a function leaves it to libc, whose blocks it cannot measure. */
#define STAND_IN(name)                                     \
	if (next_find(#name).module == next.allocator) {   \
		real_##name = next.name;                   \
		atomic_thread_fence(memory_order_release); \
		next.name = clean_##name;                  \
	}

__attribute__((constructor)) static void construct(void)
{
	next_table();
	if (!lifecycle_ensure_image() || !agent.seeks_leaks)
		return;
	leaks_begin_clearing();
	FUNCTIONS(STAND_IN)
}
