/*
 * The heap's books: what each account has allocated and freed in the current slice of time, and how
 * it stood at the slice's highest instants.
 *
 * Every event has a sequence number. A new peak only notes its number; a row that is about to
 * change, and has not changed since the peak, first copies its balance. So a peak costs no scan.
 */
#pragma once

#include "collector/capture/writer.h"
#include "collector/daemon/clock.h"
#include "collector/daemon/heap/blocks.h"

struct heap_height {
	uint64_t bytes, peak_bytes;
	uint64_t peak_at; /* a sequence number */
};

struct heap_image {
	struct blocks blocks;
	struct heap_height height;
	bool is_counted; /* in the tree's heap */
	bool was_counted_at_peak, is_in_slice;
	uint32_t index; /* in the capture */
	uint32_t lane;	/* its place in a backlog, from 1; or 0 */
	uint64_t counting_changed_at;
	/* Signs of calls that went past the hooks. */
	uint64_t unseen_allocs, unseen_frees;
	/* Its part in each pool's heap, which leaves the tree when it does. */
	struct heap_image *next_pooled;
	struct heap *pool; /* the heap that such a part is in */
};

struct heap_thread {
	struct heap_image *image;
	uint64_t last_block;
	uint32_t index; /* in the capture */
};

/* A free touches the first cache line alone. */
struct heap_row {
	_Alignas(64) uint64_t changed_at;
	int64_t net, net_at_image_peak, net_at_tree_peak;
	uint64_t alloc_bytes;
	int32_t frees, temp_allocs;
	struct heap_thread *thread;
	uint32_t account;
	_Alignas(64) uint32_t allocs_by_size[CAPTURE_SIZE_CLASSES];
};

struct heap {
	uint64_t sequence;
	struct heap_height tree;
	struct heap_row *rows; /* from index 1 */
	uint32_t row_count, row_capacity;
	GArray *row_of_account;	      /* uint32_t; 0 if it has none in this slice */
	GPtrArray *thread_of_account; /* struct heap_thread */
	GArray *blocks_of_account;    /* uint32_t: those live at the end of the last slice */
	GArray *node_of_account;      /* uint32_t */
	uint8_t class_of_bits[65];

	uint64_t start_ticks, end_ticks, last_end_ns;
	GPtrArray *slice_images; /* struct heap_image */
	struct capture_writer *writer;
	const struct clock *clock;
	uint32_t pool;		 /* in the capture; 0 for the heap of malloc */
	struct heap *first;	 /* in a pool, the heap of malloc, which keeps the times */
	struct heap *next_pool;	 /* from that one, the pools that have changed in this slice */
	struct backlog *backlog; /* NULL unless events are being put off */
};

/* What undoes a free. */
struct heap_freed {
	struct block block;
	bool was_temporary;
};

void heap_init(struct heap *heap, struct capture_writer *writer, const struct clock *clock);
void heap_deinit(struct heap *heap);
/* Starts a pool's heap, which shares the accounts and the times of `first`. */
void heap_init_pool(struct heap *heap, struct heap *first, uint32_t pool);

/* Writes the slice, which ends at `ticks` or earlier, and starts the next there. */
void heap_next_slice(struct heap *heap, uint64_t ticks);

/* The same, and returns a time, `earliest_ns` or later, that lies between the two slices. */
uint64_t heap_cut(struct heap *heap, uint64_t ticks, uint64_t earliest_ns);

/* The struct must outlast its slice and its accounts, but its blocks go at heap_image_end(). */
void heap_image_begin(struct heap *heap, struct heap_image *image, uint32_t index);
void heap_image_set_counted(struct heap *heap, struct heap_image *image, bool is_counted);
void heap_image_end(struct heap *heap, struct heap_image *image);

uint32_t heap_add_account(struct heap *heap, struct heap_thread *thread, uint32_t node);
uint32_t heap_add_scoped_account(struct heap *heap, struct heap_thread *thread, uint32_t node,
				 uint32_t scope);
/* Whether it has live blocks, or a row in this slice. */
bool heap_account_is_busy(const struct heap *heap, uint32_t account);
/* Its index may then come back as another account's. */
void heap_forget_account(struct heap *heap, uint32_t account);
struct heap_row *heap_add_row(struct heap *heap, uint32_t account);
void heap_undo_free(struct heap *heap, struct heap_image *image, uint64_t address,
		    struct heap_freed freed);
/* An allocation has returned the address of `block`. */
COLD void heap_note_unseen_free(struct heap *heap, struct heap_image *image, struct block block);

/* The events that follow happen at `ticks`, or soon after. */
static inline void heap_advance(struct heap *heap, uint64_t ticks)
{
	if (unlikely(ticks >= heap->end_ticks))
		heap_next_slice(heap, ticks);
}

static ALWAYS_INLINE void heap_height_add(struct heap_height *height, uint64_t bytes,
					  uint64_t sequence)
{
	uint64_t total = height->bytes += bytes;
	bool is_peak = total > height->peak_bytes;

	height->peak_at = is_peak ? sequence : height->peak_at;
	height->peak_bytes = is_peak ? total : height->peak_bytes;
}

static ALWAYS_INLINE void heap_row_catch_up(const struct heap *heap, const struct heap_image *image,
					    struct heap_row *row)
{
	/* Masks, since a compiler would branch, and neither answer is the usual one. */
	int64_t for_image = -(int64_t)(row->changed_at <= image->height.peak_at);
	int64_t for_tree = -(int64_t)(row->changed_at <= heap->tree.peak_at);

	row->net_at_image_peak ^= (row->net_at_image_peak ^ row->net) & for_image;
	row->net_at_tree_peak ^= (row->net_at_tree_peak ^ row->net) & for_tree;
}

/* The account's row, ready for the next event. */
static ALWAYS_INLINE struct heap_row *heap_open_row(struct heap *heap, struct heap_image *image,
						    uint32_t account)
{
	uint32_t index = g_array_index(heap->row_of_account, uint32_t, account);
	struct heap_row *row = likely(index) ? &heap->rows[index] : heap_add_row(heap, account);

	heap_row_catch_up(heap, image, row);
	row->changed_at = ++heap->sequence;
	return row;
}

static ALWAYS_INLINE struct heap_row *heap_credit(struct heap *heap, struct heap_image *image,
						  struct block block)
{
	struct heap_row *row = heap_open_row(heap, image, block.account);

	row->net += (int64_t)block.size;
	heap_height_add(&image->height, block.size, row->changed_at);
	if (likely(image->is_counted))
		heap_height_add(&heap->tree, block.size, row->changed_at);
	return row;
}

static ALWAYS_INLINE struct heap_row *heap_debit(struct heap *heap, struct heap_image *image,
						 struct block block)
{
	struct heap_row *row = heap_open_row(heap, image, block.account);

	row->net -= (int64_t)block.size;
	row->frees++;
	image->height.bytes -= block.size;
	if (likely(image->is_counted))
		heap->tree.bytes -= block.size;
	return row;
}

static ALWAYS_INLINE unsigned heap_size_class(const struct heap *heap, uint64_t size)
{
	return heap->class_of_bits[64 - __builtin_clzll((size - (size != 0)) | 1)];
}

static ALWAYS_INLINE void heap_prefetch_row(const struct heap *heap, uint32_t account)
{
	const struct heap_row *row =
		&heap->rows[g_array_index(heap->row_of_account, uint32_t, account)];

	__builtin_prefetch(row);
	__builtin_prefetch(row->allocs_by_size);
}

/* These two keep the rows and heights, for a block that has entered or left the table. */
static ALWAYS_INLINE struct heap_row *
heap_book_allocation(struct heap *heap, struct heap_image *image, struct block block)
{
	struct heap_row *row = heap_credit(heap, image, block);

	row->alloc_bytes += block.size;
	row->allocs_by_size[heap_size_class(heap, block.size)]++;
	return row;
}

static ALWAYS_INLINE struct heap_freed heap_book_free(struct heap *heap, struct heap_image *image,
						      uint64_t address, struct block block)
{
	struct heap_freed freed = { .block = block };

	if (likely(block.account)) {
		struct heap_row *row = heap_debit(heap, image, block);

		freed.was_temporary = row->thread->last_block == address;
		row->temp_allocs += freed.was_temporary;
	}
	return freed;
}

static ALWAYS_INLINE void heap_allocate_in(struct heap *heap, struct heap_thread *thread,
					   struct blocks *blocks, uint64_t address,
					   struct block block)
{
	struct heap_image *image = thread->image;
	struct block replaced = blocks_put(blocks, address, block);

	if (unlikely(replaced.account))
		heap_note_unseen_free(heap, image, replaced);
	heap_book_allocation(heap, image, block);
	thread->last_block = address;
}

static ALWAYS_INLINE void heap_allocate(struct heap *heap, struct heap_thread *thread,
					uint64_t address, struct block block)
{
	heap_allocate_in(heap, thread, &thread->image->blocks, address, block);
}

/* The result has no account if the block is unknown. */
static ALWAYS_INLINE struct heap_freed heap_free_in(struct heap *heap, struct heap_image *image,
						    struct blocks *blocks, uint64_t address)
{
	return heap_book_free(heap, image, address, blocks_take(blocks, address));
}

static ALWAYS_INLINE struct heap_freed heap_free(struct heap *heap, struct heap_image *image,
						 uint64_t address)
{
	return heap_free_in(heap, image, &image->blocks, address);
}
