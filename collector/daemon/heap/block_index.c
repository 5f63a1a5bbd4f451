#include "collector/daemon/heap/block_index.h"

#include "collector/daemon/heap/block_walk.h"

#define ADDRESS_BITS_MAX 57

static bool list_blocks(struct block_index *index, const struct blocks *blocks)
{
	struct block_walk *walk = block_walk_new(blocks, UINT64_MAX);
	struct indexed_block *list = index->blocks = g_new(struct indexed_block, 1);
	uint64_t capacity = 1;

	for (struct walked_block block; (block = block_walk_next(walk)).account;) {
		uint64_t size = block.end - block.start;

		if (block.end >> ADDRESS_BITS_MAX || block.start % BLOCK_WALK_SPACING)
			continue;
		if (index->count + 1 == capacity) {
			capacity *= 2;
			list = capacity < BLOCK_NONE ?
				       g_try_renew(struct indexed_block, list, capacity) :
				       NULL;
			if (!list)
				break;
			index->blocks = list;
		}
		/* The walk gives an empty block one byte. */
		list[index->count++] = (struct indexed_block){
			block.start, size > 1 ? size : blocks_peek(blocks, block.start).size,
			.account = block.account
		};
	}
	block_walk_free(walk);
	index->blocks[index->count] = (struct indexed_block){ .start = UINT64_MAX };
	return list != NULL;
}

/* `next` is the first block that does not start below the region. */
static bool add_region(struct block_index *index, uint64_t number, uint32_t next)
{
	struct index_cell *cells = g_try_new(struct index_cell, INDEX_REGION_CELLS);

	if (!cells)
		return false;
	for (uint64_t i = 0; i < INDEX_REGION_CELLS; i++) {
		cells[i] = (struct index_cell){ .rank = next };
		for (uint64_t start; (start = index->blocks[next].start) >> INDEX_CELL_BITS ==
				     number * INDEX_REGION_CELLS + i;
		     next++)
			cells[i].starts |= UINT64_C(1) << (start >> INDEX_PLACE_BITS) % 64;
	}
	g_hash_table_insert(index->regions, GSIZE_TO_POINTER(number), cells);
	return true;
}

bool block_index_init(struct block_index *index, const struct blocks *blocks)
{
	uint64_t unlisted = 0; /* the lowest region that may yet need cells */

	*index = (struct block_index){
		.regions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.large = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.last_number = UINT64_MAX,
	};
	if (!list_blocks(index, blocks))
		return false;
	index->lowest = index->blocks[0].start;
	for (uint32_t i = 0; i < index->count; i++) {
		struct indexed_block block = index->blocks[i];
		/* Blocks overlap only if the books are wrong, and then the later one counts. */
		uint64_t end = MIN(block.start + MAX(block.size, 1), index->blocks[i + 1].start);
		uint64_t first = block.start >> BLOCKS_REGION_BITS;
		uint64_t last = (end - 1) >> BLOCKS_REGION_BITS;

		if ((first >= unlisted && !add_region(index, first, i)) ||
		    (last > first && !add_region(index, last, i + 1)))
			return false;
		if (last > first + 1)
			g_array_append_val(index->large, i);
		unlisted = last + 1;
		index->span = end - index->lowest;
	}
	return true;
}

void block_index_clear(struct block_index *index)
{
	g_free(index->blocks);
	g_hash_table_unref(index->regions);
	g_array_unref(index->large);
}

uint32_t block_index_find_large(const struct block_index *index, uint64_t address)
{
	for (guint low = 0, high = index->large->len; low < high;) {
		guint middle = (low + high) / 2;
		uint32_t found = g_array_index(index->large, uint32_t, middle);

		if (address < index->blocks[found].start)
			high = middle;
		else if (address - index->blocks[found].start >= index->blocks[found].size)
			low = middle + 1;
		else
			return found;
	}
	return BLOCK_NONE;
}
