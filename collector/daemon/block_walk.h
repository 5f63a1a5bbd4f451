/*
 * Goes through an image's live blocks in order of address. Where they are too many to visit in
 * time, it visits only a sample of the stretches of addresses that are crowded with them.
 */
#pragma once

#include "collector/daemon/blocks.h"

struct walked_block {
	uint64_t start, end;
	uint32_t account;
};

enum block_coverage {
	BLOCKS_ALL,	/* the stretch stands for itself */
	BLOCKS_SAMPLED, /* it stands for those that are skipped too */
	BLOCKS_SKIPPED,
};

struct block_walk;

/* `blocks` may be NULL, and must not change meanwhile. About `budget` entries are read at most. */
struct block_walk *block_walk_new(const struct blocks *blocks, uint64_t budget);
void block_walk_free(struct block_walk *walk);

/* After the last, both addresses are UINT64_MAX. */
struct walked_block block_walk_next(struct block_walk *walk);

/* That of `address`, which never decreases. Lowers `*end` to where it changes. */
enum block_coverage block_walk_coverage(struct block_walk *walk, uint64_t address, uint64_t *end);
