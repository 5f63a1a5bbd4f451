/* An image's live blocks in order of address, and the quick way from any address to its block. */
#pragma once

#include "collector/daemon/heap/blocks.h"

struct indexed_block {
	uint64_t start, size;
	uint32_t account;
};

/* A bit for each place where a block may start, and how many blocks start below those. */
struct index_cell {
	uint64_t starts;
	uint64_t rank;
};

#define INDEX_PLACE_BITS 3
#define INDEX_CELL_BITS (INDEX_PLACE_BITS + 6)
#define INDEX_REGION_CELLS (1u << (BLOCKS_REGION_BITS - INDEX_CELL_BITS))
#define BLOCK_NONE UINT32_MAX

struct block_index {
	struct indexed_block *blocks; /* and a last one, which starts above every address */
	uint32_t count;
	uint64_t lowest, span;
	/* By number: the cells of each region in which a block starts or ends. */
	GHashTable *regions;
	GArray *large; /* uint32_t: the blocks that cover other regions too */
	uint64_t last_number;
	const struct index_cell *last_cells;
};

/* Returns false without the memory for it. Either way it must be cleared. */
bool block_index_init(struct block_index *index, const struct blocks *blocks);
void block_index_clear(struct block_index *index);

/* The slow half of the next. */
uint32_t block_index_find_large(const struct block_index *index, uint64_t address);

/* The block that `address` starts or lies in, or BLOCK_NONE. */
static ALWAYS_INLINE uint32_t block_index_find(struct block_index *index, uint64_t address)
{
	if (address - index->lowest >= index->span)
		return BLOCK_NONE;
	if (address >> BLOCKS_REGION_BITS != index->last_number) {
		index->last_number = address >> BLOCKS_REGION_BITS;
		index->last_cells =
			g_hash_table_lookup(index->regions, GSIZE_TO_POINTER(index->last_number));
	}
	if (!index->last_cells)
		return block_index_find_large(index, address);

	struct index_cell cell =
		index->last_cells[(address >> INDEX_CELL_BITS) % INDEX_REGION_CELLS];
	uint64_t up_to_here = cell.starts << (63 - (address >> INDEX_PLACE_BITS) % 64);
	uint32_t found = (uint32_t)cell.rank + (uint32_t)__builtin_popcountll(up_to_here) - 1;

	/* Most pointers are to a start, and then the block itself need not be fetched. */
	if (up_to_here >> 63 && address % (1u << INDEX_PLACE_BITS) == 0)
		return found;
	return address - index->blocks[found].start < index->blocks[found].size ? found :
										  BLOCK_NONE;
}
