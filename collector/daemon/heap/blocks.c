#include "collector/daemon/heap/blocks.h"

enum { FIRST_REGIONS = 16, FIRST_HASHED_BITS = 2 };
/* glibc's blocks are 32 bytes apart at least, and other allocators' 8. */
enum { FIRST_DIRECT_BITS = BLOCKS_REGION_BITS - 5, LAST_DIRECT_BITS = BLOCKS_REGION_BITS - 3 };
/* A direct table is worth this many entries for each block, or any number in a small heap. */
enum { DIRECT_ENTRIES_PER_BLOCK = 5, SMALL_HEAP_REGIONS = 256 };
/* A tiny table that freed blocks keep filling grows, until it has room for this many. */
enum { CHURN_BLOCKS = 64 };

#define DIRECT_MULTIPLIER (1u << (32 - BLOCKS_REGION_BITS))
/* For offsets that are multiples of 16, this is the golden ratio. */
#define HASHED_MULTIPLIER 0x09e3779bu

void blocks_init(struct blocks *blocks)
{
	*blocks = (struct blocks){
		.regions = g_new0(struct block_region, FIRST_REGIONS),
		.mask = FIRST_REGIONS - 1,
		.large_sizes = g_hash_table_new(NULL, NULL),
	};
}

void blocks_deinit(struct blocks *blocks)
{
	for (uint64_t i = 0; i <= blocks->mask; i++)
		g_free(blocks->regions[i].entries);
	g_free(blocks->regions);
	g_hash_table_unref(blocks->large_sizes);
}

static uint32_t capacity_of(const struct block_region *region)
{
	return region->entries ? 1u << (32 - region->shift) : 0;
}

static uint32_t count_live(const struct block_region *region)
{
	uint32_t count = 0;

	for (uint32_t i = 0, capacity = capacity_of(region); i < capacity; i++)
		count += blocks_is_live(region->entries[i]);
	return count;
}

static uint32_t hashed_room(uint32_t bits)
{
	return (5u << bits) / 8;
}

/* Moves the live blocks to a new table. Returns false if two want one place in a direct one. */
static bool try_table(struct block_region *region, uint32_t bits, bool is_direct)
{
	struct block_region new = {
		.number = region->number,
		.entries = g_new0(struct block_entry, 1u << bits),
		.multiplier = is_direct ? DIRECT_MULTIPLIER : HASHED_MULTIPLIER,
		.shift = 32 - bits,
		.freed_mark = is_direct ? 0 : BLOCKS_FREED,
		.room = is_direct ? 1 : hashed_room(bits),
	};

	for (uint32_t i = 0, capacity = capacity_of(region); i < capacity; i++) {
		if (!blocks_is_live(region->entries[i]))
			continue;

		struct block_entry *entry = blocks_entry(&new, region->entries[i].offset);

		if (entry->account) {
			g_free(new.entries);
			return false;
		}
		blocks_fill(&new, entry, region->entries[i]);
	}
	g_free(region->entries);
	*region = new;
	return true;
}

/* Gives the region a table with room for `expected` blocks, and a place for `offset`. */
static void rebuild_region(const struct blocks *blocks, struct block_region *region,
			   uint32_t expected, uint16_t offset)
{
	uint32_t bits = FIRST_DIRECT_BITS;

	for (; bits <= LAST_DIRECT_BITS &&
	       ((blocks->region_count < SMALL_HEAP_REGIONS && !blocks->is_one_of_many) ||
		1u << bits <= expected * DIRECT_ENTRIES_PER_BLOCK);
	     bits++)
		if (try_table(region, bits, true) && !blocks_entry(region, offset)->account)
			return;
	for (bits = FIRST_HASHED_BITS; hashed_room(bits) <= expected + expected / 8;)
		bits++;
	try_table(region, bits, false);
}

/* Drops the empty regions, so that a heap which wanders through its address space costs no more. */
static void rebuild_directory(struct blocks *blocks)
{
	struct blocks old = *blocks;

	blocks->region_count = 0;
	for (uint64_t i = 0; i <= old.mask; i++) {
		if (count_live(&old.regions[i]))
			blocks->region_count++;
		else
			g_clear_pointer(&old.regions[i].entries, g_free);
	}
	if (blocks->region_count > old.mask / 8)
		blocks->mask = old.mask * 2 + 1;
	blocks->regions = g_new0(struct block_region, blocks->mask + 1);
	for (uint64_t i = 0; i <= old.mask; i++)
		if (old.regions[i].entries)
			*blocks_region(blocks, old.regions[i].number) = old.regions[i];
	g_free(old.regions);
}

static struct block_region *add_region(struct blocks *blocks, uint64_t address)
{
	uint64_t number = address >> BLOCKS_REGION_BITS;

	if (blocks->region_count > blocks->mask / 4)
		rebuild_directory(blocks);

	struct block_region *region = blocks_region(blocks, number);

	region->number = number;
	/* A heap that grows mostly goes on as it began. */
	rebuild_region(blocks, region, count_live(blocks_region(blocks, number - 1)),
		       (uint16_t)address);
	blocks->region_count++;
	return region;
}

static uint32_t expect_blocks(const struct blocks *blocks, const struct block_region *region)
{
	uint32_t live = count_live(region);

	return blocks->is_one_of_many ? MAX(live, MIN(capacity_of(region), CHURN_BLOCKS)) : live;
}

struct block blocks_put_slowly(struct blocks *blocks, uint64_t address, struct block block)
{
	struct block replaced = blocks_take(blocks, address);
	struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);
	uint16_t offset = (uint16_t)address;

	if (!region->entries)
		region = add_region(blocks, address);
	else if (!region->room || blocks_is_live(*blocks_entry(region, offset)))
		rebuild_region(blocks, region, expect_blocks(blocks, region), offset);
	blocks_fill(region, blocks_entry(region, offset),
		    (struct block_entry){ offset, (uint16_t)MIN(block.size, BLOCKS_SIZE_LARGE),
					  block.account });
	if (block.size >= BLOCKS_SIZE_LARGE)
		g_hash_table_insert(blocks->large_sizes, GSIZE_TO_POINTER(address),
				    GSIZE_TO_POINTER(block.size));
	return replaced;
}

uint64_t blocks_take_large_size(struct blocks *blocks, uint64_t address)
{
	void *size = NULL;

	g_hash_table_steal_extended(blocks->large_sizes, GSIZE_TO_POINTER(address), NULL, &size);
	return GPOINTER_TO_SIZE(size);
}

void blocks_take_all(struct blocks *blocks, void (*visit)(void *data, struct block block),
		     void *data)
{
	for (const struct block_region *region = blocks->regions;
	     region <= blocks->regions + blocks->mask; region++)
		for (uint32_t i = 0, capacity = capacity_of(region); i < capacity; i++)
			if (blocks_is_live(region->entries[i]))
				visit(data,
				      blocks_take(blocks, region->number << BLOCKS_REGION_BITS |
								  region->entries[i].offset));
}

struct block blocks_peek(const struct blocks *blocks, uint64_t address)
{
	const struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);

	if (!region->entries)
		return (struct block){ 0 };

	struct block_entry entry = *blocks_entry(region, (uint16_t)address);

	if (!blocks_is_live(entry) || entry.offset != (uint16_t)address)
		return (struct block){ 0 };
	if (entry.size != BLOCKS_SIZE_LARGE)
		return (struct block){ entry.size, entry.account };
	return (struct block){ GPOINTER_TO_SIZE(g_hash_table_lookup(blocks->large_sizes,
								    GSIZE_TO_POINTER(address))),
			       entry.account };
}

uint64_t blocks_find_around(const struct blocks *blocks, uint64_t address)
{
	enum { ALIGNMENT = 8 };
	GHashTableIter iterator;

	/* Blocks do not overlap, so the nearest one below decides. */
	for (uint64_t start = address & -(uint64_t)ALIGNMENT; address - start < BLOCKS_SIZE_LARGE;
	     start -= ALIGNMENT) {
		struct block block = blocks_peek(blocks, start);

		if (block.account)
			return address - start < block.size ? start : 0;
		if (!blocks_region(blocks, start >> BLOCKS_REGION_BITS)->entries)
			start &= -((uint64_t)1 << BLOCKS_REGION_BITS);
	}
	g_hash_table_iter_init(&iterator, blocks->large_sizes);
	for (void *start, *size; g_hash_table_iter_next(&iterator, &start, &size);)
		if (address - GPOINTER_TO_SIZE(start) < GPOINTER_TO_SIZE(size))
			return GPOINTER_TO_SIZE(start);
	return 0;
}
