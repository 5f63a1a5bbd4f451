/*
 * Which of a process's pages are resident, from /proc/PID/smaps and /proc/PID/pagemap. Both work
 * for an ordinary user, who gets no frame numbers. Deadlines are in the calling thread's CPU time.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "protocol/tree.h"

enum area_kind {
	AREA_ANONYMOUS,
	AREA_LIBC_HEAP, /* the break, or a thread's arena */
	AREA_STACK,
	AREA_STATIC_DATA, /* that which a module's file does not hold */
	AREA_FILE,	  /* or shared memory */
	AREA_RINGS,
};

/* One of the kernel's mappings. */
struct area {
	uint64_t start, end;
	enum area_kind kind;
	char access[4];
	bool is_break;
	uint64_t file; /* stands for its device and inode */
	uint64_t resident_bytes, anonymous_bytes, private_bytes;
	uint64_t proportional_bytes; /* each page divided by the number of its users */
	uint64_t swapped_bytes;
};

/* Resident pages. If `bytes` is less than the length, nobody has looked which they are. */
struct page_run {
	uint64_t start, end, bytes;
};

enum page_map_outcome { PAGE_MAP_READ, PAGE_MAP_REFUSED, PAGE_MAP_GONE, PAGE_MAP_LATE };

/* Appends each struct area to `areas`, in order of address. */
enum page_map_outcome page_map_read_areas(uint32_t pid, uint64_t deadline_ns, GArray *areas);
enum page_map_outcome page_map_parse_areas(FILE *smaps, uint64_t deadline_ns, GArray *areas);

struct page_request {
	uint32_t pid;
	const GArray *areas;
	/* Of struct address_range: large ones with one owner, for which a count will do. */
	const GArray *solids;
	bool only_private; /* leaves out the pages that another process has too */
	uint64_t deadline_ns;
};

/* What the request counts of an area that is no file. */
static inline uint64_t area_counted_bytes(const struct area *area, bool only_private)
{
	return only_private ? area->private_bytes : area->resident_bytes;
}

/*
 * Appends each struct page_run of the areas that are no files to `runs`, in order of address. They
 * never add up to more than the area had. After a failure some are missing.
 */
enum page_map_outcome page_map_read_runs(const struct page_request *request, GArray *runs);
