/* Resident memory near its peak, by what it holds; and over time. */
#pragma once

#include "collector/analysis/profile.h"

/* What one call site has of one kind. */
struct memory_site {
	struct site site;
	int64_t bytes;
	int64_t count, size; /* as in struct capture_holding */
};

struct memory_part {
	int64_t bytes;
	GArray *sites; /* of struct memory_site, highest first; empty for a kind that has none */
};

struct memory_member {
	uint32_t image;
	int64_t bytes;
};

struct memory_split {
	/* The highest figure that is known, whether or not a scan was near it. */
	int64_t peak_bytes;
	uint32_t peak_process; /* 0 if it is the tree's */
	bool is_lower_bound;   /* pages were copied on write that no scan counted */

	const struct capture_snapshot *snapshot; /* NULL if there is none; then the rest is zero */
	int64_t bytes;
	bool is_near_peak;
	struct memory_part parts[CAPTURE_HOLDING_KINDS];
	GArray *members; /* of struct memory_member, highest first */
};

/* NULL if nothing is known, or if the filters select less than whole processes. */
struct memory_split *memory_split_new(const struct profile *profile);
void memory_split_free(struct memory_split *split);

typedef struct memory_split memory_split;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(memory_split, memory_split_free)

/* What the allocator holds for nobody. */
static inline int64_t memory_split_free_bytes(const struct memory_split *split)
{
	return cost_sum(split->parts[CAPTURE_HOLDING_PINNED].bytes,
			split->parts[CAPTURE_HOLDING_KEPT].bytes);
}

/* The same answer as a split's, for less work. */
bool memory_scan_is_near_peak(const struct profile *profile);

/* Whether readings of the whole tree go with the selection, or those of its processes. */
bool memory_is_of_tree(const struct profile *profile);
bool memory_has_reading(const struct profile *profile, const struct capture_reading *reading);

/*
 * The highest reading within each of `count` equal parts of the window, to be freed with g_free().
 * For some processes of a tree it is that of the largest, since a sum would count pages twice.
 */
int64_t *memory_over_time(const struct profile *profile, unsigned count);
