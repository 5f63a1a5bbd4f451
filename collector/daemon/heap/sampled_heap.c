#include "collector/daemon/heap/sampled_heap.h"

#include "collector/daemon/timeline/zones.h"
#include "protocol/sampled_heap.h"

static void debit(struct ledger *ledger, struct heap_image *image, struct block block)
{
	uint32_t scale = sample_scale(block.size, ledger->sample_bytes);

	block.size *= scale;
	if (block.account)
		heap_debit(&ledger->heap, image, block)->frees += (int32_t)scale - 1;
}

/* The table of blocks keeps the real size, from which the scale follows. */
static struct heap_row *credit(struct ledger *ledger, struct heap_image *image, uint64_t address,
			       struct block block)
{
	struct block replaced = blocks_put(&image->blocks, address, block);

	debit(ledger, image, replaced);
	image->unseen_frees += replaced.account != 0;
	block.size *= sample_scale(block.size, ledger->sample_bytes);
	return heap_credit(&ledger->heap, image, block);
}

bool sampled_heap_on_alloc(struct source *source, struct ledger *ledger,
			   const struct wire_sampled_alloc *wire)
{
	if (!source->thread || !ledger->sample_bytes)
		return false;

	uint32_t scale = sample_scale(wire->size, ledger->sample_bytes);
	struct block block = { wire->size, zones_account(ledger, source->thread,
							 source_stack_account(source, ledger)) };
	struct heap_row *row = credit(ledger, &source->image->heap, wire->address, block);

	row->alloc_bytes += block.size * scale;
	row->allocs_by_size[heap_size_class(&ledger->heap, block.size)] += scale;
	return true;
}

bool sampled_heap_on_free(struct source *source, struct ledger *ledger,
			  const struct wire_sampled_free *wire)
{
	struct heap_image *image = &source->image->heap;
	struct block *released = &source->released.block;

	if (!ledger->sample_bytes)
		return false;
	if (wire->has_failed) {
		if (wire->address == source->released_address && released->account)
			credit(ledger, image, wire->address, *released)->frees -=
				(int32_t)sample_scale(released->size, ledger->sample_bytes);
		released->account = 0;
		return true;
	}

	struct block block = blocks_take(&image->blocks, wire->address);

	/* An inner hook may report the same block again. */
	if (block.account || wire->address != source->released_address)
		*released = block;
	source->released_address = wire->address;
	debit(ledger, image, block);
	return true;
}
