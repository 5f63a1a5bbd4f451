/*
 * Goes through an image's live blocks in order of address. Where they are too many to visit in
 * time, it visits only a sample of the stretches of addresses that are crowded with them.
 */
#pragma once

#include "collector/daemon/heap/blocks.h"

struct walked_block {
	uint64_t start, end;
	uint32_t account;
};

enum block_coverage {
	BLOCKS_ALL,	/* the stretch stands for itself */
	BLOCKS_SAMPLED, /* it stands for those that are skipped too */
	BLOCKS_SKIPPED,
};

/* No allocator puts blocks closer. */
#define BLOCK_WALK_SPACING 8
#define BLOCK_WALK_PLACES ((1u << BLOCKS_REGION_BITS) / BLOCK_WALK_SPACING)

struct block_walk {
	const struct blocks *blocks;
	GPtrArray *regions; /* those to visit, in order */
	GArray *groups;	    /* the crowded ones, if they are sampled */
	guint next_region, next_group;
	/* The region in hand. */
	uint64_t base;
	uint32_t next_entry, entry_count;
	struct block_entry entries[BLOCK_WALK_PLACES];
};

/* `blocks` may be NULL, and must not change meanwhile. About `budget` entries are read at most. */
struct block_walk *block_walk_new(const struct blocks *blocks, uint64_t budget);
void block_walk_free(struct block_walk *walk);

/* The slow half of the next. Returns false after the last region. */
bool block_walk_load(struct block_walk *walk);

/* After the last, both addresses are UINT64_MAX. */
static ALWAYS_INLINE struct walked_block block_walk_next(struct block_walk *walk)
{
	if (unlikely(walk->next_entry == walk->entry_count) && !block_walk_load(walk))
		return (struct walked_block){ UINT64_MAX, UINT64_MAX, 0 };

	struct block_entry entry = walk->entries[walk->next_entry++];
	uint64_t start = walk->base + entry.offset, size = entry.size;

	if (unlikely(size == BLOCKS_SIZE_LARGE))
		size = MIN(blocks_peek(walk->blocks, start).size, UINT64_MAX - start);
	return (struct walked_block){ start, start + MAX(size, 1), entry.account };
}

/* That of `address`, which never decreases. Lowers `*end` to where it changes. */
enum block_coverage block_walk_coverage(struct block_walk *walk, uint64_t address, uint64_t *end);
