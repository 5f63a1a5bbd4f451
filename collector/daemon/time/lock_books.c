#include "collector/daemon/time/lock_books.h"

void lock_books_init(struct lock_books *books, struct samples *samples, const char *event)
{
	*books = (struct lock_books){
		samples,
		capture_add_event(
			samples->call_tree->writer,
			&(struct capture_event){ .name = event, .sampler = CAPTURE_SAMPLER_HOOKS }),
		g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
}

void lock_books_deinit(struct lock_books *books)
{
	g_hash_table_unref(books->sums);
}

void lock_books_add(struct lock_books *books, struct capture_account account,
		    struct capture_stretch part)
{
	if (!part.weight && !part.count)
		return;
	part.account = samples_account(books->samples, account);
	part.event = books->event;

	void *key = GUINT_TO_POINTER(part.account);
	struct capture_stretch *sum = g_hash_table_lookup(books->sums, key);

	if (sum)
		capture_stretch_add(sum, &part);
	else
		g_hash_table_insert(books->sums, key, g_memdup2(&part, sizeof(part)));
}

void lock_books_write(struct lock_books *books)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, books->sums);
	for (void *sum; g_hash_table_iter_next(&iterator, NULL, &sum);)
		capture_add_stretch(books->samples->call_tree->writer, sum);
	g_hash_table_remove_all(books->sums);
}
