#include "collector/daemon/blocks.h"

enum { FIRST_REGIONS = 16, FIRST_ENTRIES = 4 };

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

static bool is_live(struct block_entry entry)
{
	return entry.account && entry.account != BLOCKS_FREED;
}

static uint32_t count_live(const struct block_region *region)
{
	uint32_t count = 0;

	for (uint32_t i = 0; region->entries && i <= region->mask; i++)
		count += is_live(region->entries[i]);
	return count;
}

static uint32_t usable_entries(uint32_t capacity)
{
	return capacity * 5 / 8;
}

/* Gives the region a table for at least `wanted` entries, without those of freed blocks. */
static void rebuild_region(struct block_region *region, uint32_t wanted)
{
	struct block_region old = *region;
	uint32_t capacity = FIRST_ENTRIES;

	while (usable_entries(capacity) < wanted)
		capacity *= 2;
	region->entries = g_new0(struct block_entry, capacity);
	region->mask = capacity - 1;
	region->room = usable_entries(capacity);
	for (uint32_t i = 0; old.entries && i <= old.mask; i++) {
		if (is_live(old.entries[i])) {
			*blocks_entry(region, old.entries[i].offset) = old.entries[i];
			region->room--;
		}
	}
	g_free(old.entries);
}

static bool has_live(const struct block_region *region)
{
	for (uint32_t i = 0; region->entries && i <= region->mask; i++)
		if (is_live(region->entries[i]))
			return true;
	return false;
}

/* Drops the empty regions, so that a heap which wanders through its address space costs no more. */
static void rebuild_directory(struct blocks *blocks)
{
	struct blocks old = *blocks;

	blocks->region_count = 0;
	for (uint64_t i = 0; i <= old.mask; i++) {
		if (has_live(&old.regions[i]))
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

static struct block_region *add_region(struct blocks *blocks, uint64_t number)
{
	if (blocks->region_count > blocks->mask / 4)
		rebuild_directory(blocks);

	/* A heap that grows mostly goes on as it began. */
	const struct block_region *before = blocks_region(blocks, number - 1);
	uint32_t expected = before->entries ? usable_entries(before->mask + 1) - before->room : 0;
	struct block_region *region = blocks_region(blocks, number);

	region->number = number;
	rebuild_region(region, expected);
	blocks->region_count++;
	return region;
}

struct block blocks_put_slowly(struct blocks *blocks, uint64_t address, struct block block)
{
	struct block replaced = blocks_take(blocks, address);
	struct block_region *region = blocks_region(blocks, address >> BLOCKS_REGION_BITS);

	if (!region->entries)
		region = add_region(blocks, address >> BLOCKS_REGION_BITS);
	else if (!region->room)
		rebuild_region(region, count_live(region) * 3 / 2 + 1);

	struct block_entry *entry = blocks_entry(region, (uint16_t)address);

	region->room -= !entry->account;
	*entry =
		(struct block_entry){ (uint16_t)address,
				      (uint16_t)MIN(block.size, BLOCKS_SIZE_LARGE), block.account };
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
