/* The selected waits by what they were for and where, and the locks among them. */
#pragma once

#include "collector/analysis/profile.h"

/* How much of a row's `wait` the exact figures of the locks have too. */
enum lock_overlap {
	OVERLAP_NONE,
	OVERLAP_ALL,	/* it is what the looks saw of them, and is not listed */
	OVERLAP_UNSEEN, /* what the looks missed of each thread's; that is not in `ns` */
};

struct wait_row {
	enum wait_kind kind;
	enum wait_role role;
	enum lock_overlap overlap;
	struct site site; /* with the `via` of its longest account; all zero without a stack */
	uint32_t lock;	  /* the one that it waits for, or else holds */
	uint32_t caller;  /* of the site's function, if all its stacks agree on one */
	uint32_t cause;	  /* the longest. The files that one line waits for share a row */
	uint32_t cause_count;
	struct thread_tally threads;
	uint32_t image; /* one of its images, if all run the same program */
	int64_t ns;
	const struct lock_row *contention; /* set if it stands for all waits for that lock */
};

struct lock_row {
	uint32_t lock;
	int64_t ns, count, worst_ns;
	/* Of struct wait_row, longest first. The last has what holders waited for meanwhile. */
	GPtrArray *waiters, *holders, *delays;
};

/* One account's `wait`, `lock-wait` or `lock-hold`, and the row that it went into. */
struct wait_member {
	const struct wait_row *row;
	uint32_t account;
	enum metric metric;
};

struct wait_ranking {
	/* Of struct wait_row: the causes, the waits that mirror others, the idle ones. */
	GPtrArray *rows;
	GPtrArray *locks;  /* of struct lock_row, longest first */
	int64_t queued_ns; /* it is in no row */
	GArray *members;   /* of struct wait_member */
	GPtrArray *owned;
};

/* Empty if waits were not measured. */
struct wait_ranking *wait_ranking_new(const struct profile *profile);
void wait_ranking_free(struct wait_ranking *ranking);

typedef struct wait_ranking wait_ranking;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(wait_ranking, wait_ranking_free)

/* A row for one wait, without its length. */
struct wait_row wait_row_of(const struct profile *profile, struct capture_account account,
			    enum wait_kind kind);

/* What most of the selected time went to. */
enum dominant { DOMINANT_UNKNOWN, DOMINANT_CPU, DOMINANT_WAITING, DOMINANT_QUEUE };

enum dominant wait_ranking_dominant(const struct wait_ranking *ranking,
				    const struct profile *profile);
