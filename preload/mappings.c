/* Memory that the program, or an allocator other than libc's, gets from the kernel. */
#include "agent/mappings.h"

#include <stdarg.h>

#include "preload/next.h"

static size_t whole_pages(size_t size)
{
	return (size + MACHINE_PAGE_SIZE - 1) & -(size_t)MACHINE_PAGE_SIZE;
}

static void *note_added(void *start, size_t size, struct caller caller)
{
	if (start != MAP_FAILED)
		mappings_added(start, size, caller,
			       next.allocator != next.libc ? next.allocator : NULL);
	return start;
}

HOOK void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return note_added(NEXT(mmap)(address, size, protection, flags, fd, offset),
			  whole_pages(size), ARCH_CALLER());
}

HOOK void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return note_added(NEXT(mmap64)(address, size, protection, flags, fd, offset),
			  whole_pages(size), ARCH_CALLER());
}

HOOK int munmap(void *start, size_t size)
{
	mappings_removing(start, whole_pages(size));

	int result = NEXT(munmap)(start, size);

	if (result != 0)
		mappings_removal_failed(start, whole_pages(size));
	return result;
}

HOOK void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
	size_t removed = flags & MREMAP_DONTUNMAP ? 0 : whole_pages(size);
	void *target = NULL;
	va_list list;

	va_start(list, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		target = va_arg(list, void *);
	va_end(list);
	mappings_removing(start, removed);

	void *moved = NEXT(mremap)(start, size, new_size, flags, target);

	if (moved == MAP_FAILED)
		mappings_removal_failed(start, removed);
	return note_added(moved, whole_pages(new_size), ARCH_CALLER());
}

/* Afterwards in either case: only one thread at a time may move the break. */
static void note_break(char *before, char *after, struct caller caller)
{
	if (after < before)
		mappings_removing(after, (size_t)(before - after));
	else
		note_added(before, (size_t)(after - before), caller);
}

HOOK void *sbrk(intptr_t increment)
{
	char *before = NEXT(sbrk)(increment);

	if (before != MAP_FAILED)
		note_break(before, before + increment, ARCH_CALLER());
	return before;
}

HOOK int brk(void *end)
{
	char *before = NEXT(sbrk)(0);
	int result = next.brk(end);

	/* The kernel ignores an address below the heap, and libc takes that for success. */
	if (result == 0 && before != MAP_FAILED)
		note_break(before, next.sbrk(0), ARCH_CALLER());
	return result;
}

HOOK int mlockall(int flags)
{
	int result = NEXT(mlockall)(flags);

	if (result == 0)
		writers_unlock_memory();
	return result;
}
