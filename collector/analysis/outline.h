/* An outline: the heaviest part of a tree of callers or of callees, as rows to print. */
#pragma once

#include "collector/analysis/profile.h"

struct outline_request {
	bool callers; /* rather than callees */
	/* The pattern of the functions to start from; NULL for the call sites or outermost frames.
	 */
	const char *function;
	unsigned max_rows, max_depth; /* 0 for no limit */
	double min_percent;	      /* of what the outline starts from */
};

struct outline_row {
	struct site site; /* rows that are calls to other rows have a line */
	uint32_t depth;
	int64_t total;
	int64_t self;	    /* among callees: what the function did not pass on to any */
	bool is_last;	    /* no later row has the same parent */
	bool is_only_child; /* it has all of its parent's cost */
	bool has_more;	    /* some of its children are left out */
};

struct outline {
	struct outline_request request;
	GArray *rows; /* of struct outline_row: each before its children, the heaviest first */
	bool is_cut;  /* the limits left something out */
};

/* Fails if the request's pattern matches nothing. */
struct outline *outline_new(const struct profile *profile, struct outline_request request,
			    GError **error);
void outline_free(struct outline *outline);
