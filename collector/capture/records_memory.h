/* The part of records.h that is about the heap, resident memory and leaks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Resident memory at one time. It holds until the next reading of the same process. */
struct capture_reading {
	uint32_t process; /* 0 for the whole tree, in which a shared page counts once */
	uint64_t time_ns, bytes;
};

enum capture_holding_kind {
	CAPTURE_HOLDING_UNEXPLAINED,
	CAPTURE_HOLDING_LIVE,	   /* the account's blocks, with the allocator's padding */
	CAPTURE_HOLDING_MAPPED,	   /* the account's mappings */
	CAPTURE_HOLDING_PINNED,	   /* free, and kept in place by the account's blocks */
	CAPTURE_HOLDING_KEPT,	   /* the rest of the allocator's memory */
	CAPTURE_HOLDING_INHERITED, /* from before a fork, so the child's books do not tell */
	CAPTURE_HOLDING_FILES,	   /* with code and static data */
	CAPTURE_HOLDING_STACKS,
	CAPTURE_HOLDING_KINDS
};

/* One part of a snapshot. */
struct capture_holding {
	uint32_t image;
	uint32_t kind; /* enum capture_holding_kind */
	uint32_t account;
	uint64_t bytes;
	/* The account's blocks or mappings that are concerned: how many, and their own size. */
	uint64_t count, size;
};

enum capture_subject { CAPTURE_SUBJECT_RESIDENT, CAPTURE_SUBJECT_MAPPED, CAPTURE_SUBJECTS };

enum capture_snapshot_flag {
	CAPTURE_SNAPSHOT_SAMPLED = 1,	    /* only some of the small blocks were looked at */
	CAPTURE_SNAPSHOT_CUT_SHORT = 2,	    /* what there was no time for is unexplained */
	CAPTURE_SNAPSHOT_REFUSED = 4,	    /* so is a process that may not be looked into */
	CAPTURE_SNAPSHOT_MAY_MISS_PEAK = 8, /* the tree may have been higher between counts */
};

/* Memory at or near its highest. It replaces any earlier one of the same subject and image. */
struct capture_snapshot {
	uint32_t subject; /* enum capture_subject */
	uint32_t image;	  /* 0 for the whole tree */
	uint64_t time_ns;
	uint32_t first_holding, last_holding; /* both 0 if it has none */
	uint32_t flags;			      /* enum capture_snapshot_flag */
};

/* The search for leaks at the end of one image. */
struct capture_scan {
	uint32_t image;
	uint64_t time_ns;
	const char *problem; /* a clause for people: why there was none; otherwise empty */
	/* Some blocks were unknown, so freed memory counted as holding pointers too. */
	uint32_t may_miss_leaks;
};

enum capture_verdict_kind {
	CAPTURE_VERDICT_REACHABLE,
	CAPTURE_VERDICT_DIRECT,	  /* leaked; of a cycle, one block is */
	CAPTURE_VERDICT_INDIRECT, /* only leaked blocks lead to it */
};

/* Some of the blocks that an account had at a scan. */
struct capture_verdict {
	uint32_t account;
	uint32_t kind; /* enum capture_verdict_kind */
	uint64_t count, bytes;
};

/* Some leaked block of one verdict points to some block of another. */
struct capture_tie {
	uint32_t holder, held;
};

/* Size class N holds the sizes above the limit of N - 1, up to its own. */
#define CAPTURE_SIZE_CLASSES 16
extern const uint64_t capture_size_limits[CAPTURE_SIZE_CLASSES];

/*
 * What happened to one account's blocks during one slice. A free is charged to the account that
 * allocated the block. The signed counts are negative only where a failed realloc takes back a
 * free from the slice before.
 */
struct capture_heap_row {
	uint32_t account;
	uint64_t allocs, alloc_bytes;
	int64_t frees, freed_bytes, temp_allocs;
	/* Bytes allocated less bytes freed, from the slice's start to the instant in the slice...
	 */
	int64_t net_at_image_peak; /* ...when the heap of the account's image was highest */
	int64_t net_at_tree_peak;  /* ...when the heap of the whole tree was highest */
	uint32_t allocs_by_size[CAPTURE_SIZE_CLASSES];
};

/*
 * An image that had rows in a slice, or joined or left the tree's heap. Its blocks leave that heap
 * when it exits or calls exec, though they stay live. Any other image is as it last was.
 */
struct capture_heap_image {
	uint32_t image;
	uint64_t peak_bytes; /* its highest heap in the slice, the slice's start included */
	bool counted_at_peak, counted_at_end; /* whether it was part of the tree's heap */
};

/* A stretch of time. Slices are in order and do not overlap; the heap is constant between them. */
struct capture_slice {
	uint64_t start_ns, end_ns;
	uint64_t peak_bytes; /* the tree's highest heap in the slice, its start included */
	uint64_t end_bytes;  /* the tree's heap at its end */
	const struct capture_heap_image *images;
	uint32_t image_count;
	/* For the reader, the rows stay encoded: see capture_rows_next(). */
	uint32_t row_count;
	const uint8_t *rows, *rows_end;
	uint32_t pool; /* the one whose heap it describes, or 0 for that of malloc */
};
