/* What an agent leaves in its own memory for the collector's scan for leaks. */
#pragma once

#include "protocol/tree.h"

/* It decides how much room a block has beyond the size that was asked for. */
enum allocator_family {
	ALLOCATOR_UNKNOWN,
	ALLOCATOR_LIBC,
	ALLOCATOR_FOUR_CLASSES, /* for each doubling of the size */
	ALLOCATOR_EIGHT_CLASSES,
};

/* Only so much of a new block is cleared of old pointers. */
#define LEAK_CLEARED_MAX (1u << 20)

struct leak_request {
	uint64_t token; /* that of the message, which shows that this is the right process */
	/* Of the thread that waits, as they were when it called exit() or _exit(). */
	uint64_t registers[ARCH_REGISTERS];
	uint64_t thread_pointer;
	uint64_t main_stack_top, main_thread_pointer;
	/* Whole modules. The allocator's is empty unless it is known to do nothing else. */
	struct address_range profiler, program, loader, libc, allocator;
	uint32_t family;	 /* enum allocator_family */
	uint32_t bypasses_hooks; /* some module calls the allocator by names that have none */
	/* The hooks during which a block's contents belong to no block that is known. */
	struct address_range resizers[3];
	/* The heads of libc's lists of threads that run or may yet be joined; 0 if unknown. */
	uint64_t thread_lists[2];
	uint32_t link_offset, descriptor_size;
	uint64_t tls_above; /* see libc_tls_above() */
};
