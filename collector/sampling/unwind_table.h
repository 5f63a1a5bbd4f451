/* What it takes to unwind through one ELF file, held in memory. Any thread may use it. */
#pragma once

#include "protocol/cfi.h"

enum site_kind {
	SITE_BARE, /* no table covers it */
	SITE_DESCRIBED,
	SITE_STUB,  /* bare, and in the PLT */
	SITE_ENTRY, /* bare, and where the kernel starts the file */
};

/* One code address. */
struct unwind_site {
	enum site_kind kind;
	bool is_generated; /* it lies in no file */
	/* If it is described: */
	uint64_t function; /* where that starts */
	struct cfi_row row;
};

enum code_owner {
	CODE_OF_HOST,
	CODE_OF_PROFILER,
	CODE_THAT_FORWARDS, /* the profiler's too: see FORWARDS */
};

struct unwind_table;

/* Borrows `fd`. Returns NULL if it is not ELF. */
struct unwind_table *unwind_table_read(int fd);
void unwind_table_free(struct unwind_table *table);

/* What to add to an offset in the file, for a mapping of code that covers this range of it. */
uint64_t unwind_table_bias(const struct unwind_table *table, uint64_t offset, uint64_t size);

/* Addresses are the file's own. */
struct unwind_site unwind_table_find(struct unwind_table *table, uint64_t address);
bool unwind_table_is_stub(const struct unwind_table *table, uint64_t address);
enum code_owner unwind_table_owner(const struct unwind_table *table, uint64_t address);
