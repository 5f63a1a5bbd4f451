/* What an image tells, as it runs, for the scan for leaks at its end. */
#pragma once

#include "collector/daemon/processes/image.h"

enum exemption {
	EXEMPTION_NONE,
	/* The loader's blocks are never leaks: it keeps some with the stacks of ended threads. */
	EXEMPTION_LOADER,
	/* The allocator's data leads to these, and to any other block only by a stale pointer. */
	EXEMPTION_ALLOCATOR,
};

/* The birth of a thread that a fork child knows only by its stack. */
#define LEAK_BORN_IN_PARENT UINT64_MAX

struct leak_books {
	struct wire_leak_scan request; /* all 0 until it asks */
	GHashTable *unborn;	       /* by birth: the argument of a thread that is yet to start */
	GHashTable *threads;	       /* by thread pointer: the latest struct wire_leak_thread */
	GHashTable *exemptions;	       /* by account */
	GArray *inherited;    /* the ranges of a fork child's blocks from before; NULL if unknown */
	GHashTable *legacies; /* by call: the same for a child that is yet to report */
	uint32_t pause_turns; /* when its program began */
	/* Its module may do other work too, and so keep pointers in what it maps. */
	bool has_strange_allocator;
};

struct leak_books *leak_books_new(uint32_t pause_turns);
/* A fork child's, which reported `call`. */
void leak_books_inherit(struct leak_books *books, struct leak_books *parent, uint64_t call);
/* Keeps only what a fork child that reports late would start with. */
void leak_books_retire(struct leak_books *books);
void leak_books_free(struct leak_books *books);

/* Each returns false for a message that no agent would send. */
bool leak_books_on_scan(struct image *image, struct ledger *ledger,
			const struct wire_leak_scan *wire);
bool leak_books_on_thread(struct image *image, const struct wire_leak_thread *wire);
bool leak_books_on_fork(struct image *image, const struct wire_leak_fork *wire);
bool leak_books_on_exemption(struct image *image, const struct wire_leak_exemption *wire);

static inline enum exemption leak_books_exemption(const struct leak_books *books, uint32_t account)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(books->exemptions, GUINT_TO_POINTER(account)));
}

/* Whether blocks that nobody has listed may hold pointers, so that all the heap must count. */
bool leak_books_lack_blocks(const struct image *image);
