/*
 * The live blocks of one image, by address. Neighbouring addresses share a small table, which keeps
 * the allocator's locality and lets an entry hold only the low bits of its address. Where memory
 * allows, the table is direct: each address has one place, and no lookup searches. Otherwise it is
 * hashed.
 */
#pragma once

#include <glib.h>

#include "protocol/sys.h"

struct block {
	uint64_t size;
	uint32_t account; /* 0 if there is no block */
};

#define BLOCKS_REGION_BITS 16
/* The real size is in `large_sizes`. */
#define BLOCKS_SIZE_LARGE UINT16_MAX
/* In a hashed table a freed block keeps its entry: the allocator will soon use the address again.
 */
#define BLOCKS_FREED UINT32_MAX

struct block_entry {
	uint16_t offset, size;
	uint32_t account; /* 0 for an unused entry */
};

struct block_region {
	uint64_t number;
	struct block_entry *entries; /* NULL for an unused place in the directory */
	/* An offset's first place is its product with this, shifted. */
	uint32_t multiplier, shift;
	uint32_t freed_mark; /* 0 in a direct table */
	uint32_t room;	     /* how many more entries may be used; in a direct table it stays 1 */
};

struct blocks {
	struct block_region *regions;
	uint64_t mask, region_count;
	GHashTable *large_sizes;
	bool is_one_of_many; /* so even a small one must not have room to spare */
};

void blocks_init(struct blocks *blocks);
void blocks_deinit(struct blocks *blocks);

/* The block that starts at `address`, which stays. */
struct block blocks_peek(const struct blocks *blocks, uint64_t address);
/* Where the block that `address` lies in starts, or 0. This searches, so keep the answer. */
uint64_t blocks_find_around(const struct blocks *blocks, uint64_t address);

/* Removes every block, in no order. */
void blocks_take_all(struct blocks *blocks, void (*visit)(void *data, struct block block),
		     void *data);

/* The slow halves of the two functions at the end. */
struct block blocks_put_slowly(struct blocks *blocks, uint64_t address, struct block block);
uint64_t blocks_take_large_size(struct blocks *blocks, uint64_t address);

/* The region's place in the directory, or the unused one where it belongs. */
static ALWAYS_INLINE struct block_region *blocks_region(const struct blocks *blocks,
							uint64_t number)
{
	for (uint64_t index = number * 0x9e3779b97f4a7c15 >> 32;; index++) {
		struct block_region *region = &blocks->regions[index & blocks->mask];

		if (likely(region->number == number) || !region->entries)
			return region;
	}
}

/* The offset's entry, or an unused one for it; in a direct table, or another block's. */
static ALWAYS_INLINE struct block_entry *blocks_entry(const struct block_region *region,
						      uint16_t offset)
{
	for (uint32_t hash = offset * region->multiplier;; hash += 1u << region->shift) {
		struct block_entry *entry = &region->entries[hash >> region->shift];

		if (likely(!region->freed_mark) || entry->offset == offset || !entry->account)
			return entry;
	}
}

static ALWAYS_INLINE void blocks_prefetch(const struct blocks *blocks, uint64_t address)
{
	const struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);

	if (likely(region->entries))
		__builtin_prefetch(
			&region->entries[(uint16_t)address * region->multiplier >> region->shift]);
}

static ALWAYS_INLINE bool blocks_is_live(struct block_entry entry)
{
	return entry.account - 1 < BLOCKS_FREED - 1;
}

static ALWAYS_INLINE void blocks_fill(struct block_region *region, struct block_entry *entry,
				      struct block_entry value)
{
	if (unlikely(region->freed_mark))
		region->room -= !entry->account;
	*entry = value;
}

/* Removes the block at `address`, and returns it. */
static ALWAYS_INLINE struct block blocks_take(struct blocks *blocks, uint64_t address)
{
	struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);

	if (unlikely(!region->entries))
		return (struct block){ 0 };

	struct block_entry *entry = blocks_entry(region, (uint16_t)address);
	struct block block = { entry->size, entry->account };

	if (unlikely(!blocks_is_live(*entry) || entry->offset != (uint16_t)address))
		return (struct block){ 0 };
	entry->account = region->freed_mark;
	if (unlikely(block.size == BLOCKS_SIZE_LARGE))
		block.size = blocks_take_large_size(blocks, address);
	return block;
}

/* Returns the block that was at `address`, if any. */
static ALWAYS_INLINE struct block blocks_put(struct blocks *blocks, uint64_t address,
					     struct block block)
{
	struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);

	if (unlikely(!region->room || block.size >= BLOCKS_SIZE_LARGE))
		return blocks_put_slowly(blocks, address, block);

	struct block_entry *entry = blocks_entry(region, (uint16_t)address);

	if (unlikely(blocks_is_live(*entry)))
		return blocks_put_slowly(blocks, address, block);
	blocks_fill(region, entry,
		    (struct block_entry){ (uint16_t)address, (uint16_t)block.size, block.account });
	return (struct block){ 0 };
}
