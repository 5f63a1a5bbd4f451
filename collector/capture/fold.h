/* Folds the threads and processes that have ended into one entry for each name. For condense.c. */
#pragma once

#include "collector/capture/condense.h"
#include "collector/capture/renumber.h"

/* What the rest of the capture has to say about an image. */
struct fold_hint {
	bool is_needed; /* its process stays apart */
	uint32_t trait; /* it is folded only with images that have the same */
};

/*
 * Writes the processes, images, threads and accounts, and fills in their part of the result.
 * Returns, by process, whether it is folded.
 */
bool *fold_write(struct condensing *condensing, const struct renumberer *renumberer,
		 const struct capture *capture, const struct fold_hint *hints);
