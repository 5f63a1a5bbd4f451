#include "collector/daemon/heap/heap.h"

#include "collector/daemon/heap/backlog.h"

/* A slice is a share of the time so far, so that short runs have detail and long ones stay small.
 */
#define SLICE_SHARE 24
#define SLICE_MIN_NS 4000000u
#define SLICE_MAX_NS 1000000000u

enum { FIRST_ROWS = 256 };

void heap_init(struct heap *heap, struct capture_writer *writer, const struct clock *clock)
{
	*heap = (struct heap){
		.rows = g_aligned_alloc(FIRST_ROWS, sizeof(struct heap_row), 64),
		.row_count = 1,
		.row_capacity = FIRST_ROWS,
		.row_of_account = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.thread_of_account = g_ptr_array_new(),
		.blocks_of_account = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.node_of_account = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.slice_images = g_ptr_array_new(),
		.writer = writer,
		.clock = clock,
	};
	for (unsigned bits = 0, size_class = 0; bits < LENGTH(heap->class_of_bits); bits++) {
		while (bits < 64 && capture_size_limits[size_class] < (uint64_t)1 << bits)
			size_class++;
		heap->class_of_bits[bits] = (uint8_t)size_class;
	}
}

void heap_deinit(struct heap *heap)
{
	g_aligned_free(heap->rows);
	g_array_unref(heap->row_of_account);
	g_ptr_array_unref(heap->thread_of_account);
	g_array_unref(heap->blocks_of_account);
	g_array_unref(heap->node_of_account);
	g_ptr_array_unref(heap->slice_images);
}

void heap_init_pool(struct heap *heap, struct heap *first, uint32_t pool)
{
	heap_init(heap, first->writer, first->clock);
	g_array_unref(heap->row_of_account);
	g_ptr_array_unref(heap->thread_of_account);
	g_array_unref(heap->blocks_of_account);
	g_array_unref(heap->node_of_account);
	heap->blocks_of_account = g_array_ref(first->blocks_of_account);
	heap->node_of_account = g_array_ref(first->node_of_account);
	heap->row_of_account = g_array_ref(first->row_of_account);
	heap->thread_of_account = g_ptr_array_ref(first->thread_of_account);
	heap->pool = pool;
	heap->first = first;
}

static void enter_slice(struct heap *heap, struct heap_image *image)
{
	if (image->is_in_slice)
		return;
	if (heap->first && !heap->slice_images->len) {
		heap->next_pool = heap->first->next_pool;
		heap->first->next_pool = heap;
	}
	image->is_in_slice = true;
	image->height.peak_bytes = image->height.bytes;
	image->height.peak_at = image->counting_changed_at = 0;
	g_ptr_array_add(heap->slice_images, image);
}

static void image_catch_up(const struct heap *heap, struct heap_image *image)
{
	if (image->counting_changed_at <= heap->tree.peak_at)
		image->was_counted_at_peak = image->is_counted;
}

void heap_image_begin(struct heap *heap, struct heap_image *image, uint32_t index)
{
	*image = (struct heap_image){ .index = index };
	blocks_init(&image->blocks);
	heap_image_set_counted(heap, image, true);
}

void heap_image_set_counted(struct heap *heap, struct heap_image *image, bool is_counted)
{
	if (image->is_counted == is_counted)
		return;
	if (heap->backlog)
		backlog_settle(heap->backlog);
	if (image->next_pooled)
		heap_image_set_counted(image->next_pooled->pool, image->next_pooled, is_counted);
	enter_slice(heap, image);
	image_catch_up(heap, image);
	image->is_counted = is_counted;
	image->counting_changed_at = ++heap->sequence;
	heap_height_add(&heap->tree, is_counted ? image->height.bytes : -image->height.bytes,
			heap->sequence);
}

void heap_image_end(struct heap *heap, struct heap_image *image)
{
	heap_image_set_counted(heap, image, false);
	blocks_deinit(&image->blocks);
}

uint32_t heap_add_account(struct heap *heap, struct heap_thread *thread, uint32_t node)
{
	return heap_add_scoped_account(heap, thread, node, 0);
}

uint32_t heap_add_scoped_account(struct heap *heap, struct heap_thread *thread, uint32_t node,
				 uint32_t scope)
{
	uint32_t account = capture_add_account(
		heap->writer, (struct capture_account){ thread->index, node, 0, scope });

	/* Samples have accounts too, so some are skipped. */
	if (account >= heap->row_of_account->len) {
		guint count = account + account / 2 + 1;

		g_array_set_size(heap->row_of_account, count);
		g_array_set_size(heap->blocks_of_account, count);
		g_array_set_size(heap->node_of_account, count);
		g_ptr_array_set_size(heap->thread_of_account, (int)count);
	}
	heap->thread_of_account->pdata[account] = thread;
	g_array_index(heap->node_of_account, uint32_t, account) = node;
	return account;
}

bool heap_account_is_busy(const struct heap *heap, uint32_t account)
{
	return g_array_index(heap->row_of_account, uint32_t, account) ||
	       g_array_index(heap->blocks_of_account, uint32_t, account);
}

void heap_forget_account(struct heap *heap, uint32_t account)
{
	heap->thread_of_account->pdata[account] = NULL;
	g_array_index(heap->blocks_of_account, uint32_t, account) = 0;
}

struct heap_row *heap_add_row(struct heap *heap, uint32_t account)
{
	if (heap->row_count == heap->row_capacity) {
		struct heap_row *rows = g_aligned_alloc(heap->row_capacity *= 2, sizeof(*rows), 64);

		memcpy(rows, heap->rows, heap->row_count * sizeof(*rows));
		g_aligned_free(heap->rows);
		heap->rows = rows;
	}

	struct heap_row *row = &heap->rows[heap->row_count];
	struct heap_thread *thread = heap->thread_of_account->pdata[account];

	g_array_index(heap->row_of_account, uint32_t, account) = heap->row_count++;
	*row = (struct heap_row){ .account = account, .thread = thread };
	enter_slice(heap, thread->image);
	return row;
}

void heap_undo_free(struct heap *heap, struct heap_image *image, uint64_t address,
		    struct heap_freed freed)
{
	struct block replaced = blocks_put(&image->blocks, address, freed.block);

	if (replaced.account)
		heap_note_unseen_free(heap, image, replaced);

	struct heap_row *row = heap_credit(heap, image, freed.block);

	row->frees--;
	row->temp_allocs -= freed.was_temporary;
}

void heap_note_unseen_free(struct heap *heap, struct heap_image *image, struct block block)
{
	heap_debit(heap, image, block);
	image->unseen_frees++;
}

static void write_rows(struct heap *heap)
{
	for (struct heap_row *row = heap->rows + 1; row < heap->rows + heap->row_count; row++) {
		heap_row_catch_up(heap, row->thread->image, row);

		struct capture_heap_row entry = {
			.account = row->account,
			.alloc_bytes = row->alloc_bytes,
			.frees = row->frees,
			.freed_bytes = (int64_t)(row->alloc_bytes - (uint64_t)row->net),
			.temp_allocs = row->temp_allocs,
			.net_at_image_peak = row->net_at_image_peak,
			.net_at_tree_peak = row->net_at_tree_peak,
		};

		for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++)
			entry.allocs += entry.allocs_by_size[i] = row->allocs_by_size[i];
		capture_add_row(heap->writer, &entry);
		g_array_index(heap->blocks_of_account, uint32_t, row->account) +=
			(uint32_t)entry.allocs - (uint32_t)entry.frees;
		g_array_index(heap->row_of_account, uint32_t, row->account) = 0;
	}
	heap->row_count = 1;
}

/* For a slice that has just had `count` rows. One burst must not cost memory for good. */
static void shrink_rows(struct heap *heap, uint32_t count)
{
	uint32_t capacity = MAX(1u << g_bit_storage(count), FIRST_ROWS);

	if (capacity >= heap->row_capacity)
		return;
	g_aligned_free(heap->rows);
	heap->rows = g_aligned_alloc(heap->row_capacity = capacity, sizeof(*heap->rows), 64);
}

static void write_slice(struct heap *heap, uint64_t start_ns, uint64_t end_ns)
{
	uint32_t count = heap->slice_images->len, row_count = heap->row_count;
	g_autofree struct capture_heap_image *images = g_new(struct capture_heap_image, count);

	write_rows(heap);
	if (heap->last_end_ns - start_ns > SLICE_MAX_NS / 2)
		shrink_rows(heap, row_count);
	for (uint32_t i = 0; i < count; i++) {
		struct heap_image *image = heap->slice_images->pdata[i];

		image_catch_up(heap, image);
		images[i] = (struct capture_heap_image){ image->index, image->height.peak_bytes,
							 image->was_counted_at_peak,
							 image->is_counted };
		image->is_in_slice = false;
	}
	capture_add_slice(heap->writer, &(struct capture_slice){
						.start_ns = start_ns,
						.end_ns = end_ns,
						.peak_bytes = heap->tree.peak_bytes,
						.end_bytes = heap->tree.bytes,
						.images = images,
						.image_count = count,
						.pool = heap->pool,
					});
	g_ptr_array_set_size(heap->slice_images, 0);
	heap->tree.peak_bytes = heap->tree.bytes;
	heap->tree.peak_at = heap->sequence;
}

void heap_next_slice(struct heap *heap, uint64_t ticks)
{
	uint64_t length_ns = clock_to_ns(heap->clock, ticks) / SLICE_SHARE;
	uint64_t length_ticks =
		clock_to_ticks(heap->clock, CLAMP(length_ns, SLICE_MIN_NS, SLICE_MAX_NS));
	/* The rate of the ticks is refined as the run goes on, which must not turn time back. */
	uint64_t start_ns = MAX(clock_to_ns(heap->clock, heap->start_ticks), heap->last_end_ns);
	uint64_t end_ns = MAX(clock_to_ns(heap->clock, MIN(ticks, heap->end_ticks)), start_ns);

	if (heap->backlog)
		backlog_settle(heap->backlog);
	/* Pools take the very same times, so that a marker lies between their slices too. */
	for (struct heap *each = heap; each; each = g_steal_pointer(&each->next_pool)) {
		if (each->slice_images->len) {
			write_slice(each, start_ns, end_ns);
			heap->last_end_ns = end_ns;
		}
	}
	heap->start_ticks = ticks;
	heap->end_ticks = ticks + length_ticks;
}

uint64_t heap_cut(struct heap *heap, uint64_t ticks, uint64_t earliest_ns)
{
	heap_next_slice(heap, MAX(ticks, heap->start_ticks));
	/* Later than the last slice's start, even if that took no time. */
	return heap->last_end_ns = MAX(MAX(clock_to_ns(heap->clock, ticks), earliest_ns),
				       heap->last_end_ns + 1);
}
