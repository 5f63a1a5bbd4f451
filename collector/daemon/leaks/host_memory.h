/*
 * Reads all of a process's memory that it may have written, in large pieces. A page that it has
 * never touched is skipped, and so is neither brought in nor waited for.
 */
#pragma once

#include "collector/daemon/memory/page_map.h"
#include "collector/daemon/shared.h"

#define HOST_PAGES_PER_LOOK 4096
#define HOST_BYTES_PER_READ (256u << 10)

typedef struct host_memory {
	uint32_t tid;
	const struct shared *shared; /* for the heartbeat */
	GArray *areas;		     /* of struct area, without code, constants and rings */
	bool has_failed;	     /* some memory that matters could not be read */

	int page_map, memory_file;
	struct address_range looked, loaded;
	uint64_t entries[HOST_PAGES_PER_LOOK];
	uint64_t words[HOST_BYTES_PER_READ / sizeof(uint64_t)];
} host_memory;

/* `tid` is any thread that lives. NULL if the process may not be looked into. */
struct host_memory *host_memory_open(uint32_t tid, const struct shared *shared);
void host_memory_close(struct host_memory *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(host_memory, host_memory_close)

/* The area that holds `address`, or NULL. */
const struct area *host_memory_area(const struct host_memory *memory, uint64_t address);

/* One word, with a system call of its own; 0 if there is none. */
uint64_t host_memory_word(const struct host_memory *memory, uint64_t address);

/* The slow half of the next. */
bool host_memory_load(struct host_memory *memory, struct address_range *range);

/*
 * Takes some words from the start of `range`, and returns how many; 0 once there are no more. They
 * last until the next call, and end where `range` then starts.
 */
static ALWAYS_INLINE size_t host_memory_take(struct host_memory *memory,
					     struct address_range *range, const uint64_t **words)
{
	const uint64_t word = sizeof(**words);

	*range = (struct address_range){ (range->start + word - 1) & -word, range->end & -word };
	if (range->start >= range->end ||
	    (unlikely(range->start < memory->loaded.start || range->start >= memory->loaded.end) &&
	     !host_memory_load(memory, range)))
		return 0;

	size_t count = (MIN(range->end, memory->loaded.end) - range->start) / word;

	*words = memory->words + (range->start - memory->loaded.start) / word;
	range->start += count * word;
	return count;
}
