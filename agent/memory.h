/* The agent's own memory, and tests of the host's that risk no fault. */
#pragma once

#include "agent/state.h"

/* Takes the agent's memory out of what mlockall() has locked, and so out of the host's limit. */
static inline void memory_unlock(const void *start, size_t size)
{
	if (start && agent.locks_memory && !agent.confined)
		sys(munlock, start, size);
}

/*
 * Zeroed private memory, or NULL. The scan for leaks tells it from the host's by its lack of
 * PROT_READ, which the processor has no way to enforce.
 */
static inline void *memory_map(void *address, size_t size, int flags)
{
	void *start = sys_address(sys(mmap, address, size,
				      PROT_WRITE | (agent.seeks_leaks ? 0 : PROT_READ),
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0));

	memory_unlock(start, size);
	return start;
}

static inline void *memory_allocate(size_t size)
{
	return memory_map(NULL, size, 0);
}

/*
 * Whether the page that holds `address` can be read. The kernel copies the signal set in before it
 * rejects the invalid `how`. mincore() and msync() would accept a guard page.
 */
static inline bool memory_is_readable(uintptr_t address)
{
	uintptr_t page = address & -(uintptr_t)MACHINE_PAGE_MIN;

	return page && sys(rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == -EINVAL;
}
