/*
 * Condenses a capture that is being written into the start of the file that will take its place.
 * Names and stacks keep their indexes. History before a border becomes sums, and the threads and
 * processes that ended before it are folded into one entry for each name. Memory follows the size
 * of the tables, and not that of the history.
 */
#pragma once

#include "collector/capture/translator.h"

struct condensing {
	int from_fd;
	struct capture_writer *to; /* a new one */
	uint64_t border_ns;	   /* moves back to the start of the slice that it lies in */
	/* Then the border is the file's end and the new time 0, and only what lives is carried. */
	bool starts_period;
	/* By kind, the entries that were written to the file, which anyone may have changed since.
	 */
	uint32_t counts[CAPTURE_KINDS];
	/* For processes, threads and accounts: see translator_find_in_use(). */
	bool *in_use[CAPTURE_KINDS];
	struct renumbering result;
};

bool condense(struct condensing *condensing, GError **error);
void condensing_clear(struct condensing *condensing);

/* Whether it has been decided what becomes of records of this kind. */
bool condense_knows(enum capture_kind kind);
