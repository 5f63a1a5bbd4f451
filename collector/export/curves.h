/* The heap and resident memory over time. */
#pragma once

#include "collector/analysis/profile.h"

/* A level that holds until the next point. */
struct point {
	uint64_t ns;
	int64_t bytes;
};

/* For readers that join points by straight lines: until when a point's level holds. */
static inline uint64_t curve_level_end(const GArray *curve, guint index,
				       const struct selection *selection)
{
	const struct point *point = &g_array_index(curve, struct point, index);

	return index + 1 < curve->len ? point[1].ns :
	       point->bytes	      ? selection->exact_to_ns :
					point->ns;
}

/* One for each process where any was measured, and under 0 for all selected ones, if several. */
GHashTable *curves_of_rss(const struct profile *profile);

/* Of struct point, in order and within the window. NULL rather than empty. */
static inline GArray *curve_of(GHashTable *curves, uint32_t process)
{
	return g_hash_table_lookup(curves, GUINT_TO_POINTER(process));
}

struct heap_curves {
	char *name;		/* such as `heap` or `pool nodes`; not escaped */
	GHashTable *by_process; /* as above */
};

/* Of struct heap_curves: the profile's heap, and beside that of malloc each pool. */
GArray *curves_of_heaps(const struct profile *profile);

struct image_level {
	int64_t bytes;
	int64_t high_bytes; /* at its peak in the last slice that lists it */
	bool counted;	    /* it is part of the tree's heap */
};

/* Goes through the slices, and keeps the selected live bytes. */
struct heap_replay {
	const struct selection *selection;
	uint32_t next_slice;
	struct image_level *images;
	int64_t *by_account; /* the caller's, or NULL */
};

struct heap_replay heap_replay_begin(const struct selection *selection, int64_t *by_account);
/* Moves to the end of the next slice, and returns that. */
const struct capture_slice *heap_replay_next(struct heap_replay *replay);
void heap_replay_clear(struct heap_replay *replay);

typedef struct heap_replay heap_replay;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(heap_replay, heap_replay_clear)
