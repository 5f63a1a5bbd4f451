/*
 * The live blocks of one image, by address. Neighbouring addresses share a small table, which keeps
 * the allocator's locality and lets an entry hold only the low bits of its address.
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
/* A freed block keeps its entry, since the allocator will soon hand the address out again. */
#define BLOCKS_FREED UINT32_MAX

struct block_entry {
	uint16_t offset, size;
	uint32_t account; /* 0 for an entry never used */
};

struct block_region {
	uint64_t number;
	struct block_entry *entries; /* NULL for an unused place in the directory */
	uint32_t mask;
	uint32_t room; /* how many more entries may be used */
};

struct blocks {
	struct block_region *regions;
	uint64_t mask, region_count;
	GHashTable *large_sizes;
};

void blocks_init(struct blocks *blocks);
void blocks_deinit(struct blocks *blocks);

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

static ALWAYS_INLINE struct block_entry *blocks_entry(const struct block_region *region,
						      uint16_t offset)
{
	/* The product's top bits, which spread any stride of block sizes. */
	uint32_t hash = (uint32_t)(offset >> 3) * 0x9e3779b1u + offset;

	for (uint64_t index = hash * ((uint64_t)region->mask + 1) >> 32;; index++) {
		struct block_entry *entry = &region->entries[index & region->mask];

		if (likely((entry->offset == offset) | !entry->account))
			return entry;
	}
}

/* Removes the block at `address`, and returns it. */
static ALWAYS_INLINE struct block blocks_take(struct blocks *blocks, uint64_t address)
{
	struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);

	if (unlikely(!region->entries))
		return (struct block){ 0 };

	struct block_entry *entry = blocks_entry(region, (uint16_t)address);
	struct block block = { entry->size, entry->account };

	if (unlikely(!block.account || block.account == BLOCKS_FREED))
		return (struct block){ 0 };
	entry->account = BLOCKS_FREED;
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

	if (unlikely(entry->account - 1 < BLOCKS_FREED - 1))
		return blocks_put_slowly(blocks, address, block);
	region->room -= !entry->account;
	*entry = (struct block_entry){ (uint16_t)address, (uint16_t)block.size, block.account };
	return (struct block){ 0 };
}
