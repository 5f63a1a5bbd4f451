/*
 * Merge: lays captures end to end in time, each with its own processes. So totals add up, and the
 * peak is the highest of the runs' own. One capture at a time need be in memory.
 */
#pragma once

#include "collector/capture/writer.h"

struct merge;

/* Borrows `writer`, which is new. */
struct merge *merge_new(struct capture_writer *writer);
void merge_free(struct merge *merge);

/* The kind of gap that a snapshot or a period leaves in the result. */
#define MERGE_GAP_PART_OF_RUN "part-of-run"

typedef struct merge merge;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(merge, merge_free)

/* Refuses a run that it already has, or one that measured other things than the first. */
bool merge_add(struct merge *merge, const char *path, GError **error);
/* Closes the capture. The caller flushes. */
void merge_finish(struct merge *merge);
