/* Tests an address without risking a fault. */
#pragma once

#include "protocol/sys.h"

/*
 * Whether the page that holds `address` can be read. The kernel copies the signal set in before it
 * rejects the invalid `how`. mincore() and msync() would accept a guard page.
 */
static inline bool memory_is_readable(uintptr_t address)
{
	uintptr_t page = address & -(uintptr_t)MACHINE_PAGE_SIZE;

	return page && sys(rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == -EINVAL;
}
