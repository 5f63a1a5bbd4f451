#include "collector/daemon/leaks/leak_books.h"

#include "collector/daemon/heap/block_walk.h"
#include "collector/daemon/memory/ranges.h"
#include "collector/daemon/processes/process_table.h"

/* Listing the blocks of a larger heap, at each fork, would take longer than the fork does. */
#define LEGACY_REGIONS_MAX 2048
/* Children report at once, so more than these are from forks that failed. */
#define LEGACIES_MAX 1024
/* A block's header and padding, which a range may as well span. */
#define PADDING_MAX 24

struct leak_books *leak_books_new(uint32_t pause_turns)
{
	struct leak_books *books = g_new(struct leak_books, 1);

	*books = (struct leak_books){
		.unborn = g_hash_table_new(NULL, NULL),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.exemptions = g_hash_table_new(NULL, NULL),
		.legacies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.pause_turns = pause_turns,
	};
	return books;
}

static void put_thread(struct leak_books *books, struct wire_leak_thread thread)
{
	void *key = GSIZE_TO_POINTER(thread.thread_pointer);
	const struct wire_leak_thread *former = g_hash_table_lookup(books->threads, key);

	/* libc hands out a stack that it has kept even if less is asked for. */
	if (former)
		thread.stack_size = MAX(thread.stack_size, former->stack_size);
	g_hash_table_insert(books->threads, key, g_memdup2(&thread, sizeof(thread)));
}

void leak_books_inherit(struct leak_books *books, struct leak_books *parent, uint64_t call)
{
	GHashTableIter iterator;

	books->pause_turns = parent->pause_turns;
	g_hash_table_steal_extended(parent->legacies, GSIZE_TO_POINTER(call), NULL,
				    (void **)&books->inherited);
	g_hash_table_iter_init(&iterator, parent->threads);
	for (struct wire_leak_thread *thread;
	     g_hash_table_iter_next(&iterator, NULL, (void **)&thread);)
		put_thread(books,
			   (struct wire_leak_thread){ .birth = LEAK_BORN_IN_PARENT,
						      .thread_pointer = thread->thread_pointer,
						      .stack_size = thread->stack_size });
}

void leak_books_retire(struct leak_books *books)
{
	g_clear_pointer(&books->unborn, g_hash_table_unref);
	g_clear_pointer(&books->exemptions, g_hash_table_unref);
	g_clear_pointer(&books->inherited, g_array_unref);
}

void leak_books_free(struct leak_books *books)
{
	leak_books_retire(books);
	g_hash_table_unref(books->threads);
	g_hash_table_unref(books->legacies);
	g_free(books);
}

bool leak_books_on_scan(struct image *image, struct ledger *ledger,
			const struct wire_leak_scan *wire)
{
	if (!image->leaks || image->leaks->request.request || !wire->request)
		return false;
	image->leaks->request = *wire;
	g_queue_push_tail(ledger->leak_requests, image);
	return true;
}

bool leak_books_on_thread(struct image *image, const struct wire_leak_thread *wire)
{
	struct leak_books *books = image->leaks;

	if (!books)
		return false;
	if (wire->thread_pointer)
		put_thread(books, *wire);
	if (wire->thread_pointer || !wire->argument)
		g_hash_table_remove(books->unborn, GSIZE_TO_POINTER(wire->birth));
	else
		g_hash_table_insert(books->unborn, GSIZE_TO_POINTER(wire->birth),
				    GSIZE_TO_POINTER(wire->argument));
	return true;
}

static GArray *list_blocks(const struct blocks *blocks)
{
	struct block_walk *walk = block_walk_new(blocks, UINT64_MAX);
	GArray *ranges = ranges_new();
	struct address_range run = { 0 };

	for (struct walked_block block; (block = block_walk_next(walk)).account;) {
		if (block.start > run.end + PADDING_MAX) {
			ranges_add(ranges, run.start, run.end);
			run.start = block.start;
		}
		run.end = MAX(run.end, block.end);
	}
	ranges_add(ranges, run.start, run.end);
	block_walk_free(walk);
	return ranges;
}

bool leak_books_on_fork(struct image *image, const struct wire_leak_fork *wire)
{
	struct leak_books *books = image->leaks;

	if (!books)
		return false;
	if (leak_books_lack_blocks(image) || image->heap.blocks.region_count > LEGACY_REGIONS_MAX)
		return true;
	if (g_hash_table_size(books->legacies) == LEGACIES_MAX)
		g_hash_table_remove_all(books->legacies);

	GArray *legacy = list_blocks(&image->heap.blocks);

	if (books->inherited) {
		g_array_append_vals(legacy, books->inherited->data, books->inherited->len);
		ranges_tidy(legacy);
	}
	g_hash_table_insert(books->legacies, GSIZE_TO_POINTER(wire->call), legacy);
	return true;
}

bool leak_books_on_exemption(struct image *image, const struct wire_leak_exemption *wire)
{
	if (!image->leaks)
		return false;
	g_hash_table_insert(
		image->leaks->exemptions,
		GUINT_TO_POINTER(blocks_peek(&image->heap.blocks, wire->block).account),
		GUINT_TO_POINTER(wire->is_allocators ? EXEMPTION_ALLOCATOR : EXEMPTION_LOADER));
	return true;
}

bool leak_books_lack_blocks(const struct image *image)
{
	const uint64_t deepbind = UINT64_C(1) << OBSTACLE_DEEPBIND;
	const uint64_t dlmopen = UINT64_C(1) << OBSTACLE_DLMOPEN;

	return image_lacks_blocks(image) || image->process->gaps & (deepbind | dlmopen) ||
	       image->leaks->has_strange_allocator ||
	       (image->is_fork ? !image->leaks->inherited : image->heap.unseen_allocs != 0);
}
