/*
 * Copier: writes entries of captures that were read into a new one, under new indexes. An entry
 * brings along whatever it refers to. Equal names, frames and stacks are written once, also when
 * they come from different captures.
 */
#pragma once

#include "collector/capture/writer.h"

struct copier;

/* Borrows `writer`, which has no frames yet. */
struct copier *copier_new(struct capture_writer *writer);
void copier_free(struct copier *copier);

typedef struct copier copier;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(copier, copier_free)

/* Borrows `from` until copier_end(). Its times move on by `shift_ns`, in whole microseconds. */
void copier_begin(struct copier *copier, const struct capture *from, uint64_t shift_ns);
/* Fills in the links that had to wait, such as that from a process to one of its images. */
void copier_end(struct copier *copier);

/*
 * The new index of an entry, a node or an account, which is written if this is its first use. A
 * table whose order has a meaning, like that of the images, must be asked for in that order.
 */
uint32_t copier_entry(struct copier *copier, enum capture_kind kind, uint32_t index);
void copier_table(struct copier *copier, enum capture_kind kind);
/* Makes whatever refers to `index` refer to `new_index`, which the caller has written. */
void copier_assign(struct copier *copier, enum capture_kind kind, uint32_t index,
		   uint32_t new_index);

void copier_sample(struct copier *copier, const struct capture_sample *sample);
void copier_stretch(struct copier *copier, const struct capture_stretch *stretch);
void copier_slice(struct copier *copier, const struct capture_slice *slice);
void copier_batch(struct copier *copier, const struct capture_batch *batch);
/* With its holdings, which must lie side by side. */
void copier_snapshot(struct copier *copier, const struct capture_snapshot *snapshot);
