/*
 * Sums the slices before a border into three: those before the tree's peak, the peak's own, and
 * those after it. Totals, live blocks, the tree's peak and each process's own come out as they did
 * from all of them. For condense.c, which reads the slices twice.
 */
#pragma once

#include "collector/capture/condense.h"

struct heap_digest;

/* For the slices of one pool, or with 0 for those of malloc. */
struct heap_digest *heap_digest_new(struct condensing *condensing, uint32_t pool);
void heap_digest_free(struct heap_digest *digest);

/* The first reading. It moves the border back if that lies within a slice. */
void heap_digest_survey(struct heap_digest *digest, const struct capture_slice *slice);
/* Whether the image has a part in the peak, or in what comes after the border. */
bool heap_digest_needs(const struct heap_digest *digest, uint32_t image);

/* Once the tables are renumbered. Borrows both; `is_folded` is by process. */
void heap_digest_prepare(struct heap_digest *digest, const struct capture *capture,
			 const bool *is_folded);
/* The second reading. Returns false for a slice after the border, before which the sums are due. */
bool heap_digest_add(struct heap_digest *digest, const struct capture_slice *slice);
/* Writes the sums, unless it has. */
void heap_digest_write(struct heap_digest *digest);
