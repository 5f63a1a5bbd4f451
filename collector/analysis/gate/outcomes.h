/* What the gate keeps of each test in each run, once its capture is closed. */
#pragma once

#include "collector/analysis/gate/test_sites.h"

/* Its strings are interned. */
struct outcome {
	const char *name;
	unsigned repeats, program_count, thread_count, unscanned_count; /* as in struct test */
	bool is_interpreted, has_crashed_child;
	bool is_stripped; /* all its programs; looked for only where a function is focused on */
	uint32_t signal, exit_code;    /* how it ended; both 0 for a success */
	struct costs total, highest;   /* over its repeats, and in any one of them */
	struct costs highest_possible; /* as in struct test */
	/* Why a metric has no exact figure, as a clause. NULL where it has one. */
	const char *why_not[METRIC_COUNT];
	const char *why_unscanned; /* of one such process */
	/* The sizes that a copy of one of its paths may have. Both 0 if it has none. */
	size_t shortest_path, longest_path;
	GArray *sites; /* of struct test_site */
};

/* A damaged capture or baseline may hold any figure. Within this, a gate can add and subtract them.
 */
static inline int64_t outcome_bound(int64_t figure)
{
	return CLAMP(figure, -(INT64_C(1) << 60), INT64_C(1) << 60);
}

typedef struct outcomes {
	GPtrArray *all; /* of struct outcome */
	struct query query;
	const struct test_choice *choice;
	bool wanted[METRIC_COUNT]; /* the metrics that sites have */
	bool *used_suppressions;   /* as in the query */
	bool seeks_leaks;	   /* some capture did */
	bool has_matched;	   /* the filters left something of some capture */
	GError *mismatch;	   /* why they left nothing of another */
} outcomes;

/* Borrows `choice` and the lists in `query`. */
struct outcomes *outcomes_new(const struct query *query, const struct test_choice *choice);
void outcomes_free(struct outcomes *outcomes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(outcomes, outcomes_free)

void outcomes_add(struct outcomes *outcomes, const struct capture *capture);
