#include "collector/analysis/profile.h"

#include "collector/analysis/coverage.h"
#include "collector/analysis/estimate.h"
#include "collector/analysis/heap_costs.h"
#include "collector/analysis/memory_split.h"
#include "collector/analysis/names.h"
#include "collector/analysis/pools.h"
#include "collector/analysis/sample_costs.h"
#include "collector/analysis/timeline_sums.h"
#include "collector/base/error.h"

static void find_extra_wrappers(struct profile *profile)
{
	for (char **pattern = profile->query->wrappers; pattern && *pattern; pattern++) {
		g_autoptr(GError) unmatched = NULL;

		if (!names_match(profile->capture, "--wrapper", *pattern, profile->extra_wrappers,
				 &unmatched))
			g_ptr_array_add(profile->selection->warnings, g_strdup(unmatched->message));
	}
}

/* Fills in `by_process` from the images in which something was seen, and returns the whole. */
static enum measured judge_images(const struct profile *profile, const bool *seen, bool has_costs,
				  enum measured *by_process)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	bool any_missed = false, any_known = has_costs;

	/* A process goes by the name of its last program, so it is unknown if that one is. */
	for (uint32_t i = 1; i < capture->process_count; i++) {
		if (seen[selection->last_images[i]]) {
			by_process[i] = MEASURED_FULLY;
			any_known = true;
		}
	}
	for (uint32_t i = 1; i < capture->image_count; i++) {
		enum measured *process = &by_process[capture->images[i].process];

		if (selection->images[i] && !seen[i]) {
			*process = MIN(*process, MEASURED_PARTLY);
			any_missed = true;
		}
	}
	return !any_known ? MEASURED_NOT : any_missed ? MEASURED_PARTLY : MEASURED_FULLY;
}

static void judge_heap(struct profile *profile)
{
	g_autofree bool *seen = g_new(bool, profile->capture->image_count);

	for (uint32_t i = 0; i < profile->capture->image_count; i++)
		seen[i] = profile->capture->images[i].heap_measured ||
			  (i && profile->capture->viewed_pool);
	if (!profile->paused.is_all)
		profile->heap = judge_images(profile, seen, profile->total.of[METRIC_ALLOCS],
					     profile->process_heaps);
}

static void judge_locks(struct profile *profile)
{
	for (uint32_t i = 1; i < profile->capture->image_count; i++)
		profile->hooked_images[i] = profile->capture->images[i].locks_measured;
	profile->locks = judge_images(profile, profile->hooked_images,
				      profile->total.of[METRIC_LOCK_WAIT], profile->process_locks);
}

static void judge_leaks(struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree bool *seen = g_new0(bool, capture->image_count);

	for (uint32_t i = 1; capture->run->seeks_leaks && i < capture->image_count; i++)
		seen[i] = leaks_are_known(profile, i) || !leaks_are_expected(profile, i);
	profile->leak_extent = judge_images(profile, seen, false, profile->process_leaks);
}

/* A process without waits had none if it lived long enough to be looked at. */
static void judge_waits(struct profile *profile)
{
	enum { SURELY_SEEN_NS = 50 * 1000 * 1000 };

	for (uint32_t i = 1; i < profile->capture->process_count; i++)
		profile->watched_processes[i] |=
			process_life_ns(profile->capture, i) >= SURELY_SEEN_NS;
}

static void judge_time(struct profile *profile)
{
	uint32_t timed = 0;

	for (uint32_t i = 1; i < profile->capture->process_count; i++)
		timed += profile->selection->last_images[i] && profile->timed_processes[i];
	if (timed)
		profile->time = timed < profile->selection->process_count ? MEASURED_PARTLY :
									    MEASURED_FULLY;
}

void profile_rank_by_samples(struct profile *profile, enum metric metric)
{
	profile->query->metric = metric;
	memcpy(profile->by_account, profile->samplings[metric].by_account,
	       profile->capture->account_count * sizeof(*profile->by_account));
}

static void settle_metric(struct profile *profile)
{
	struct query *query = profile->query;

	if (query->cpu_may_stand_in && !profile_has(profile, query->metric) &&
	    profile_has(profile, METRIC_CPU))
		query->metric = METRIC_CPU;
	if (sampling_ran(&profile->samplings[query->metric]))
		profile_rank_by_samples(profile, query->metric);
}

struct profile *profile_new(const struct capture *capture, const struct query *query,
			    GError **error)
{
	g_autofree struct capture *view = NULL;

	if (query->filter.pool &&
	    !(capture = view = pools_view_named(capture, query->filter.pool, error)))
		return NULL;

	/* The selection keeps a pointer to the filter, and the caller's need not last. */
	g_autofree struct query *copy = g_memdup2(query, sizeof(*query));
	struct selection *selection = selection_new(capture, &copy->filter, error);

	if (!selection)
		return NULL;

	struct profile *result = g_new0(struct profile, 1);

	result->capture = capture;
	result->pool_view = g_steal_pointer(&view);
	result->query = g_steal_pointer(&copy);
	result->selection = selection;
	result->extra_wrappers = g_new0(bool, capture->function_count);
	result->blame = blame_new(capture, result->extra_wrappers);
	result->process_heaps = g_new0(enum measured, capture->process_count);
	result->timed_processes = g_new0(bool, capture->process_count);
	result->threadless_ns = g_new0(int64_t, capture->process_count);
	result->watched_processes = g_new0(bool, capture->process_count);
	result->hooked_images = g_new0(bool, capture->image_count);
	result->process_locks = g_new0(enum measured, capture->process_count);
	result->process_leaks = g_new0(enum measured, capture->process_count);
	result->sites = sites_new();
	result->by_account = g_new0(int64_t, capture->account_count);
	result->by_process = g_new0(struct costs, capture->process_count);
	result->by_thread = g_new0(struct costs, capture->thread_count);
	result->by_image = g_new0(struct costs, capture->image_count);
	if (query->keeps_account_costs)
		result->account_costs = g_new0(struct costs, capture->account_count);
	result->by_scope = g_new0(struct costs, capture->scope_count);
	result->levels = g_new0(struct heap_level, capture->slice_count);
	for (enum metric metric = 0; query->all_metrics && metric < METRIC_COUNT; metric++)
		if (!metric_is_sampled(metric))
			result->others_by_account[metric] = g_new0(int64_t, capture->account_count);

	result->paused = paused_time_of(selection);
	find_extra_wrappers(result);
	heap_costs_add(result);
	result->waits = wait_roles_judge(capture, result->blame);
	memory_costs_add(result);
	result->resident.misses_peak = !memory_scan_is_near_peak(result);
	leak_costs_add(result);
	sample_costs_add(result);
	for (uint32_t i = 0; i < capture->thread_count; i++)
		costs_add(&result->by_process[thread_process(capture, i)], &result->by_thread[i]);
	judge_heap(result);
	judge_time(result);
	judge_waits(result);
	judge_locks(result);
	judge_leaks(result);
	settle_metric(result);
	return result;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	selection_free(profile->selection);
	blame_free(profile->blame);
	g_hash_table_unref(profile->sites);
	g_free(profile->extra_wrappers);
	g_free(profile->process_heaps);
	g_free(profile->timed_processes);
	g_free(profile->threadless_ns);
	g_free(profile->watched_processes);
	g_free(profile->hooked_images);
	g_free(profile->waits);
	g_free(profile->process_locks);
	g_free(profile->process_leaks);
	leak_view_clear(&profile->leaks);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		g_free(profile->samplings[metric].by_account);
		g_free(profile->others_by_account[metric]);
	}
	memory_view_clear(&profile->resident);
	memory_view_clear(&profile->mapped);
	g_free(profile->pool_view);
	g_free(profile->query);
	g_free(profile->by_account);
	g_free(profile->by_process);
	g_free(profile->by_thread);
	g_free(profile->by_image);
	g_free(profile->account_costs);
	g_free(profile->by_scope);
	g_clear_pointer(&profile->timeline_sums, timeline_sums_free);
	g_free(profile->levels);
	g_free(profile);
}

/* Whether the way of recording leaves the metric unknown everywhere. */
static bool is_ruled_out(const struct profile *profile, enum metric metric)
{
	return estimate_rules_out(profile->capture, metric) || profile->paused.is_all ||
	       (profile->capture->viewed_pool && metric_is_beneath_pools(metric));
}

enum measured profile_extent(const struct profile *profile, enum metric metric)
{
	if (is_ruled_out(profile, metric))
		return MEASURED_NOT;
	if (metrics[metric].source == METRIC_SOURCE_HEAP)
		return profile->heap;
	if (metrics[metric].source == METRIC_SOURCE_LEAKS)
		return profile->leak_extent;
	if (metrics[metric].source == METRIC_SOURCE_SNAPSHOTS) {
		const struct memory_view *view = memory_view_of(profile, metric);

		return !view->is_known	 ? MEASURED_NOT :
		       view->misses_peak ? MIN(profile->heap, MEASURED_PARTLY) :
					   profile->heap;
	}
	if (!sampling_ran(&profile->samplings[metric]))
		return MEASURED_NOT;
	if (metrics[metric].source == METRIC_SOURCE_LOCKS)
		return profile->locks;
	if (metric == METRIC_WAIT)
		return MEASURED_FULLY;
	/* The other events are counted for the whole tree at once. */
	return !metrics[metric].on_request || !profile->selection->threads[0] ? profile->time :
										MEASURED_FULLY;
}

bool profile_has(const struct profile *profile, enum metric metric)
{
	return profile_extent(profile, metric) != MEASURED_NOT;
}

bool profile_process_has(const struct profile *profile, uint32_t process, enum metric metric)
{
	if (is_ruled_out(profile, metric))
		return false;
	if (metrics[metric].source == METRIC_SOURCE_HEAP)
		return profile->process_heaps[process] != MEASURED_NOT;
	if (metrics[metric].source == METRIC_SOURCE_LEAKS)
		return profile->process_leaks[process] != MEASURED_NOT;
	if (metrics[metric].source == METRIC_SOURCE_SNAPSHOTS)
		return profile->process_heaps[process] != MEASURED_NOT &&
		       memory_process_has(profile, process, metric);
	if (!sampling_ran(&profile->samplings[metric]))
		return false;
	if (metrics[metric].source == METRIC_SOURCE_LOCKS)
		return profile->process_locks[process] != MEASURED_NOT;
	return (metric_is_of_cpu(metric) || profile->watched_processes[process]) &&
	       (metric == METRIC_WAIT || profile->timed_processes[process]);
}

/* Where samples missed most of a process's time, a thread that has none need not have been idle. */
static bool may_have_run_unseen(const struct profile *profile, uint32_t thread)
{
	uint32_t process = thread_process(profile->capture, thread);
	int64_t threadless_ns = profile->threadless_ns[process];

	return threadless_ns && !profile->by_thread[thread].of[METRIC_CPU] &&
	       cost_reaches(threadless_ns, profile->by_process[process].of[METRIC_CPU], 50);
}

bool profile_thread_has(const struct profile *profile, uint32_t thread, enum metric metric)
{
	const struct capture *capture = profile->capture;

	if (is_ruled_out(profile, metric))
		return false;
	if (metrics[metric].source == METRIC_SOURCE_HEAP)
		return capture->viewed_pool ||
		       capture->images[capture->threads[thread].image].heap_measured;
	if (metrics[metric].source == METRIC_SOURCE_LEAKS)
		return leaks_are_known(profile, capture->threads[thread].image);
	if ((metric == METRIC_CPU || metric == METRIC_WALL) && may_have_run_unseen(profile, thread))
		return false;
	return profile_process_has(profile, thread_process(capture, thread), metric);
}

const int64_t *profile_by_account(const struct profile *profile, enum metric metric)
{
	return metric == profile->query->metric ? profile->by_account :
	       metric_is_sampled(metric)	? profile->samplings[metric].by_account :
						  profile->others_by_account[metric];
}

bool profile_require(const struct profile *profile, enum metric metric, GError **error)
{
	return profile_has(profile, metric) ||
	       error_set(error, "%s was not measured in this capture: %s", metrics[metric].name,
			 coverage_why_not_measured(profile, metric));
}

struct site profile_site(const struct profile *profile, uint32_t node)
{
	return site_of_stack(profile->capture, profile->blame, node,
			     !profile->query->keep_wrappers);
}

struct ranking {
	const struct costs *costs;
	enum metric metric;
};

static int compare_indexes(const void *left, const void *right, void *data)
{
	const struct ranking *ranking = data;

	return cost_order(ranking->costs[*(const uint32_t *)left].of[ranking->metric],
			  ranking->costs[*(const uint32_t *)right].of[ranking->metric]);
}

GArray *profile_rank_processes(const struct profile *profile)
{
	GArray *ranked = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct ranking ranking = { profile->by_process, profile->query->metric };

	for (uint32_t i = 1; i < profile->capture->process_count; i++)
		if (profile->selection->last_images[i])
			g_array_append_val(ranked, i);
	g_array_sort_with_data(ranked, compare_indexes, &ranking);
	return ranked;
}

GArray *profile_rank_threads(const struct profile *profile)
{
	GArray *ranked = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct ranking ranking = { profile->by_thread, profile->query->metric };

	for (uint32_t i = 1; i < profile->capture->thread_count; i++)
		if (profile->selection->last_threads[i] == i && profile->capture->threads[i].tid)
			g_array_append_val(ranked, i);
	g_array_sort_with_data(ranked, compare_indexes, &ranking);
	return ranked;
}

uint32_t profile_highest_rss(const struct profile *profile)
{
	const struct capture_process *processes = profile->capture->processes;
	uint32_t highest = 0;

	for (uint32_t i = 1; i < profile->capture->process_count; i++)
		if (profile->selection->last_images[i] && processes[i].rss != CAPTURE_RSS_UNKNOWN &&
		    processes[i].peak_rss_bytes > processes[highest].peak_rss_bytes)
			highest = i;
	return highest;
}
