/* The malloc family. */
#include "agent/heap.h"
#include "agent/modules.h"
#include "preload/next.h"

HOOK void *malloc(size_t size)
{
	void *block = NEXT(malloc)(size);

	return heap_allocated(block, size, ARCH_CALLER());
}

static COLD FORWARDS void free_slowly(void *block, bool is_from_loader)
{
	if (is_from_loader && block)
		modules_note_loader_free(block);
	heap_send_release(WIRE_FREE, block, true);
	NEXT(free)(block);
}

HOOK void free(void *block)
{
	bool is_from_loader =
		(uintptr_t)__builtin_return_address(0) - agent.loader_start < agent.loader_size;

	if (unlikely(is_from_loader || !next_is_resolved() || !heap_try_release(WIRE_FREE, block)))
		return free_slowly(block, is_from_loader);
	next.free(block);
}

/* An allocator without these C23 functions has no use for the size. */
HOOK void free_sized(void *block, size_t size)
{
	if (!next_table()->free_sized)
		return free(block);
	heap_releasing(block, true);
	next.free_sized(block, size);
}

HOOK void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	if (!next_table()->free_aligned_sized)
		return free(block);
	heap_releasing(block, true);
	next.free_aligned_sized(block, alignment, size);
}

/* Some allocators build these on their own malloc(), which then comes through the hook above. */
#define ALLOCATE(call, size) (heap_outer_begin(), heap_outer_end(call, size, ARCH_CALLER()))

HOOK void *calloc(size_t count, size_t size)
{
	return ALLOCATE(NEXT(calloc)(count, size), count * size);
}

HOOK void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(NEXT(aligned_alloc)(alignment, size), size);
}

HOOK void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(NEXT(memalign)(alignment, size), size);
}

HOOK void *valloc(size_t size)
{
	return ALLOCATE(NEXT(valloc)(size), size);
}

HOOK void *pvalloc(size_t size)
{
	return ALLOCATE(NEXT(pvalloc)(size), size);
}

HOOK int posix_memalign(void **result, size_t alignment, size_t size)
{
	int error;

	ALLOCATE((error = NEXT(posix_memalign)(result, alignment, size)) ? NULL : *result, size);
	return error;
}

HOOK char *strdup(const char *text)
{
	if (next_table()->strings_use_malloc)
		return next.strdup(text);
	return ALLOCATE(next.strdup(text), strlen(text) + 1);
}

HOOK char *strndup(const char *text, size_t limit)
{
	if (next_table()->strings_use_malloc)
		return next.strndup(text, limit);
	return ALLOCATE(next.strndup(text, limit), strnlen(text, limit) + 1);
}

HOOK void *realloc(void *block, size_t size)
{
	heap_releasing(block, true);

	void *resized = ALLOCATE(NEXT(realloc)(block, size), size);

	/* For a size of zero, NULL means that the block was freed. */
	if (unlikely(!resized && size))
		heap_release_failed(block);
	return resized;
}

HOOK void *reallocarray(void *block, size_t count, size_t size)
{
	heap_releasing(block, true);

	void *resized = ALLOCATE(NEXT(reallocarray)(block, count, size), count * size);

	if (unlikely(!resized && count && size))
		heap_release_failed(block);
	return resized;
}
