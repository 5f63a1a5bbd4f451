/* A profile: the costs of the selected part of a capture, summed in the ways that reports need. */
#pragma once

#include "collector/analysis/leak_costs.h"
#include "collector/analysis/memory_costs.h"
#include "collector/analysis/paused_time.h"
#include "collector/analysis/selection.h"
#include "collector/analysis/sites.h"
#include "collector/analysis/wait_roles.h"
#include "collector/capture/thread_count.h"

/* What becomes of the waits of idle threads. */
enum idle {
	IDLE_KEPT,     /* in every figure; only the ranking of waits has them last */
	IDLE_UNRANKED, /* in the totals of the profile, its processes and threads, but in no stack
			*/
	IDLE_RANKED,   /* like any other */
	IDLE_DROPPED,
};

struct query {
	struct filter filter;
	enum metric metric;    /* ranks the rows, and is the one kept for each stack */
	bool cpu_may_stand_in; /* for that metric, if CPU time was measured and it was not */
	bool all_metrics;      /* are kept for each stack */
	bool keep_wrappers;
	bool keeps_account_costs; /* see `account_costs` */
	enum idle idle;
	char **wrappers;		   /* patterns of more functions to fold, or NULL */
	struct suppressions *suppressions; /* of leaks, or NULL */
};

enum measured {
	MEASURED_NOT,	 /* the figures mean nothing and must not be shown */
	MEASURED_PARTLY, /* some of the programs could not be entered */
	MEASURED_FULLY,
};

/* The instant that peak-bytes describes lies between two times. */
struct peak {
	uint32_t process; /* whose own peak it is; 0 for the whole tree's */
	uint64_t from_ns, to_ns;
};

/* The selected heap during one slice. */
struct heap_level {
	int64_t high_bytes, end_bytes;
};

/* How a sampled metric came about. */
struct sampling {
	const struct capture_event *event; /* NULL if the run was not asked for it */
	/* What the kernel counted. All but the profiler's part add up to the metric's total. */
	int64_t by_kind[CAPTURE_FRAME_KINDS];
	int64_t sampled_in_kernel; /* of the part that is code */
	/* What has no stack to tell if the filters should take it. 0 if that is little. */
	int64_t left_out;
	int64_t samples, truncated_samples; /* of code; a stretch counts as one */
	int64_t *by_account;		    /* NULL unless it ran */
};

static inline bool sampling_ran(const struct sampling *sampling)
{
	return sampling->event && sampling->event->sampler != CAPTURE_SAMPLER_NONE;
}

/* The metric's total and the profiler's own part. */
static inline int64_t sampling_charged(const struct sampling *sampling)
{
	int64_t sum = 0;

	for (enum capture_frame_kind kind = 0; kind < CAPTURE_FRAME_KINDS; kind++)
		cost_add(&sum, sampling->by_kind[kind]);
	return sum;
}

static inline const char *sampling_source(const struct sampling *sampling)
{
	switch (sampling_ran(sampling) ? sampling->event->sampler : CAPTURE_SAMPLER_NONE) {
	case CAPTURE_SAMPLER_NONE:
		return "none";
	case CAPTURE_SAMPLER_TIMER:
		return "timer";
	case CAPTURE_SAMPLER_PROC:
		return "proc";
	case CAPTURE_SAMPLER_HOOKS:
		return "hooks";
	default:
		return "perf";
	}
}

struct profile {
	const struct capture *capture;
	struct capture *pool_view; /* the same, if the filter names a pool */
	struct query *query;	   /* a copy, with the metric that was settled on */
	struct selection *selection;
	struct blame *blame;
	bool *extra_wrappers; /* by function */

	struct paused_time paused;
	enum measured heap;
	enum measured *process_heaps;
	/* No process runs in no time, so one without a charge or a sample was missed. */
	bool *timed_processes;
	int64_t *threadless_ns; /* each process's unsampled time that is in no known thread */
	enum measured time;
	bool *watched_processes; /* their waits are known */
	bool *hooked_images;	 /* their locks are known */
	enum measured locks, *process_locks;
	enum measured leak_extent, *process_leaks;
	struct leak_view leaks;
	struct sampling samplings[METRIC_COUNT];

	struct judged_wait *waits; /* by account */
	int64_t idle_ns;	   /* of the selection, whatever becomes of it */
	struct thread_tally idle_threads;

	struct costs total;
	GHashTable *sites;   /* of code only, so they may add up to less than a sampled total */
	int64_t *by_account; /* the query's metric only */
	int64_t *
		others_by_account[METRIC_COUNT]; /* if the query asks: those that are not sampled */
	/*
	 * In these two, peak-bytes is taken at the process's own peak, and entry 0 has the costs
	 * that are known only of the whole tree.
	 */
	struct costs *by_process, *by_thread;
	struct costs *by_scope;		     /* of the heap and of samples; entry 0 is not kept */
	struct timeline_sums *timeline_sums; /* see timeline_sums_of() */
	/* Here it is taken at the image's own peak. The second is NULL unless the query asks. */
	struct costs *by_image, *account_costs;

	struct memory_view resident, mapped;
	struct peak peak;
	struct heap_level *levels; /* by slice */
	int64_t allocs_by_size[CAPTURE_SIZE_CLASSES];
	int64_t truncated_allocs;
};

/* Borrows `capture` and the lists in `query`. Fails only if a filter or a pattern is at fault. */
struct profile *profile_new(const struct capture *capture, const struct query *query,
			    GError **error);
void profile_free(struct profile *profile);

typedef struct profile profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile, profile_free)

/* Makes the query's metric one whose sampling ran. */
void profile_rank_by_samples(struct profile *profile, enum metric metric);

/* Adds to `by_image` and `account_costs`. */
static inline void profile_charge_image(struct profile *profile, enum metric metric,
					uint32_t account, int64_t cost)
{
	const struct capture *capture = profile->capture;
	uint32_t image = account_image(capture, account);

	cost_add(&profile->by_image[image].of[metric], cost);
	if (profile->account_costs)
		cost_add(&profile->account_costs[account].of[metric], cost);
}

/* Whether the metric's figures mean anything: in all, in one process, in one thread. */
bool profile_has(const struct profile *profile, enum metric metric);
bool profile_process_has(const struct profile *profile, uint32_t process, enum metric metric);
bool profile_thread_has(const struct profile *profile, uint32_t thread, enum metric metric);

/* The window's length, without its pauses. */
static inline int64_t profile_recorded_ns(const struct profile *profile)
{
	return MAX(cost_difference(selection_span_ns(profile->selection), profile->paused.ns), 0);
}

/* How much of the selection the metric covers. */
enum measured profile_extent(const struct profile *profile, enum metric metric);

/* The costs by account of the query's metric, of a sampled one that was measured, or of any that
 * was if the query has `all_metrics`. */
const int64_t *profile_by_account(const struct profile *profile, enum metric metric);

/* Adds to those costs, for a metric that is not sampled. Pages of zeros stay untouched. */
static inline void profile_charge(struct profile *profile, enum metric metric, uint32_t account,
				  int64_t cost)
{
	int64_t *costs = metric == profile->query->metric ? profile->by_account :
							    profile->others_by_account[metric];

	if (costs && cost)
		cost_add(&costs[account], cost);
}

/* Whether the metric is known, and goes by the same sites as the query's. */
static inline bool profile_shares_sites(const struct profile *profile, enum metric metric)
{
	enum metric ranked = profile->query->metric;

	return profile_has(profile, metric) && (metrics[metric].source == metrics[ranked].source ||
						(ranked == METRIC_WALL && metric == METRIC_CPU));
}

/* As profile_has(), with the reason as an error. */
bool profile_require(const struct profile *profile, enum metric metric, GError **error);

/* The call site of any stack, folded as the query asks. */
struct site profile_site(const struct profile *profile, uint32_t node);

/* Of uint32_t: the selected processes or real threads, highest in the query's metric first. */
GArray *profile_rank_processes(const struct profile *profile);
GArray *profile_rank_threads(const struct profile *profile);

/* The selected process that was seen with the highest RSS, or 0. */
uint32_t profile_highest_rss(const struct profile *profile);
