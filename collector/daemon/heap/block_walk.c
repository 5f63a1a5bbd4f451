#include "collector/daemon/heap/block_walk.h"

#include "collector/base/order.h"

/* A group is the unit of sampling, and large enough that the blocks at its edges do not matter. */
#define GROUP_BITS 18
#define CROWDED_ENTRIES 512

struct group {
	uint64_t number;
	bool is_skipped;
};

static uint32_t capacity_of(const struct block_region *region)
{
	return 1u << (32 - region->shift);
}

static uint64_t group_of(const struct block_region *region)
{
	return region->number >> (GROUP_BITS - BLOCKS_REGION_BITS);
}

static int compare_regions(const void *left, const void *right)
{
	const struct block_region *a = *(void *const *)left, *b = *(void *const *)right;

	return ORDER(a->number, b->number);
}

/* A large block reaches beyond its group, so the group must not be skipped. */
static GHashTable *groups_of_large_blocks(const struct blocks *blocks)
{
	GHashTable *groups = g_hash_table_new(NULL, NULL);
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, blocks->large_sizes);
	for (void *address; g_hash_table_iter_next(&iterator, &address, NULL);)
		g_hash_table_add(groups, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(address) >> GROUP_BITS));
	return groups;
}

/* Keeps one of each `stride` crowded groups, at a place that varies lest a pattern hide. */
static void sample_groups(struct block_walk *walk, uint64_t stride)
{
	g_autoptr(GHashTable) whole = groups_of_large_blocks(walk->blocks);
	struct block_region **regions = (struct block_region **)walk->regions->pdata;
	guint kept = 0;

	for (guint first = 0, end; first < walk->regions->len; first = end) {
		struct group group = { .number = group_of(regions[first]) };
		uint64_t entries = 0, count = walk->groups->len;

		for (end = first;
		     end < walk->regions->len && group_of(regions[end]) == group.number; end++)
			entries += capacity_of(regions[end]);
		if (entries >= CROWDED_ENTRIES &&
		    !g_hash_table_contains(whole, GSIZE_TO_POINTER(group.number))) {
			group.is_skipped = count % stride !=
					   (count / stride * 0x9e3779b97f4a7c15 >> 32) % stride;
			g_array_append_val(walk->groups, group);
		}
		while (!group.is_skipped && first < end)
			regions[kept++] = regions[first++];
	}
	g_ptr_array_set_size(walk->regions, (int)kept);
}

struct block_walk *block_walk_new(const struct blocks *blocks, uint64_t budget)
{
	struct block_walk *walk = g_new(struct block_walk, 1);
	uint64_t entries = 0;

	memset(walk, 0, offsetof(struct block_walk, entries));
	walk->blocks = blocks;
	walk->regions = g_ptr_array_new();
	walk->groups = g_array_new(FALSE, FALSE, sizeof(struct group));
	for (uint64_t i = 0; blocks && i <= blocks->mask; i++) {
		if (blocks->regions[i].entries) {
			g_ptr_array_add(walk->regions, &blocks->regions[i]);
			entries += capacity_of(&blocks->regions[i]);
		}
	}
	g_ptr_array_sort(walk->regions, compare_regions);
	if (blocks && entries > budget)
		sample_groups(walk, entries / budget + 1);
	return walk;
}

void block_walk_free(struct block_walk *walk)
{
	g_ptr_array_unref(walk->regions);
	g_array_unref(walk->groups);
	g_free(walk);
}

/* A direct table is in order already. */
static void load_direct(struct block_walk *walk, const struct block_region *region)
{
	uint32_t count = 0;

	for (uint32_t i = 0, capacity = capacity_of(region); i < capacity; i++) {
		walk->entries[count] = region->entries[i];
		count += blocks_is_live(region->entries[i]);
	}
	walk->entry_count = count;
}

static void load_hashed(struct block_walk *walk, const struct block_region *region)
{
	uint64_t used[BLOCK_WALK_PLACES / 64] = { 0 };
	uint32_t count = 0;

	for (uint32_t i = 0, capacity = capacity_of(region); i < capacity; i++) {
		uint32_t place = region->entries[i].offset / BLOCK_WALK_SPACING;

		if (blocks_is_live(region->entries[i])) {
			walk->entries[place] = region->entries[i];
			used[place / 64] |= UINT64_C(1) << place % 64;
		}
	}
	for (uint32_t word = 0; word < LENGTH(used); word++)
		for (uint64_t bits = used[word]; bits; bits &= bits - 1)
			walk->entries[count++] = walk->entries[word * 64 + __builtin_ctzll(bits)];
	walk->entry_count = count;
}

bool block_walk_load(struct block_walk *walk)
{
	while (walk->next_entry == walk->entry_count) {
		if (walk->next_region == walk->regions->len)
			return false;

		const struct block_region *region = walk->regions->pdata[walk->next_region++];

		walk->base = region->number << BLOCKS_REGION_BITS;
		walk->next_entry = 0;
		(region->freed_mark ? load_hashed : load_direct)(walk, region);
	}
	return true;
}

enum block_coverage block_walk_coverage(struct block_walk *walk, uint64_t address, uint64_t *end)
{
	for (; walk->next_group < walk->groups->len; walk->next_group++) {
		struct group group = g_array_index(walk->groups, struct group, walk->next_group);

		if (group.number > address >> GROUP_BITS) {
			*end = MIN(*end, group.number << GROUP_BITS);
			break;
		}
		if (group.number == address >> GROUP_BITS) {
			*end = MIN(*end, (group.number + 1) << GROUP_BITS);
			return group.is_skipped ? BLOCKS_SKIPPED : BLOCKS_SAMPLED;
		}
	}
	return BLOCKS_ALL;
}
