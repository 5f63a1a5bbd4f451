#include "collector/analysis/coverage.h"

#include "collector/analysis/estimate.h"
#include "collector/base/order.h"

char *coverage_why_incomplete(const struct capture *capture)
{
	if (capture->complete)
		return NULL;
	if (capture->cut_reason)
		return g_strdup(capture->cut_reason);
	if (capture->run->interrupted)
		return g_strdup("recording stopped before the command ended");
	if (capture->run->lost_events)
		return g_strdup_printf("%s lost", units_counted((int64_t)capture->run->lost_events,
								"event was", "events were")
							  .text);
	return g_strdup("the collector did not finish it");
}

bool coverage_has_gap(const struct profile *profile, const struct capture_gap *gap)
{
	return !gap->process || profile->selection->last_images[gap->process];
}

bool coverage_gap_bars_library(const struct capture_gap *gap)
{
	static const char *const unrelated[] = { "no-timer", "outlived", "untraceable", NULL };

	return !g_strv_contains(unrelated, gap->kind);
}

static const char *library_obstacle(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const char *of_run = NULL;

	for (uint32_t i = 1; i < capture->gap_count; i++) {
		const struct capture_gap *gap = &capture->gaps[i];

		if (!gap->process)
			of_run = of_run ?: gap->reason;
		else if (coverage_has_gap(profile, gap) && coverage_gap_bars_library(gap))
			return gap->reason;
	}
	return of_run ?: capture->cut_reason;
}

const char *coverage_heap_obstacle(const struct profile *profile)
{
	return profile->capture->run->heap_off ? NULL : library_obstacle(profile);
}

const char *coverage_why_no_snapshot(const struct profile *profile, enum metric metric)
{
	const struct memory_view *view = memory_view_of(profile, metric);

	if (view->is_outside_window)
		return "it is known only at its peak, which lies outside the window";
	if (view->snapshot && view->snapshot->flags & CAPTURE_SNAPSHOT_REFUSED)
		return "the process may not be looked into";
	if (view->snapshot && view->snapshot->flags & CAPTURE_SNAPSHOT_CUT_SHORT)
		return "a scan of the process's pages would have taken too long";
	return profile->capture->cut_reason ?: "the program ended before its pages were scanned";
}

const char *coverage_why_not_measured(const struct profile *profile, enum metric metric)
{
	const struct capture_event *event = profile->samplings[metric].event;

	if (profile->paused.is_all)
		return "recording was paused all the time";
	if (profile->capture->viewed_pool && metric_is_beneath_pools(metric))
		return "it is known only of the memory beneath a pool; leave out --pool";
	if (estimate_rules_out(profile->capture, metric))
		return "it needs every block, and the heap was sampled; record with --heap=exact";
	if (metrics[metric].source == METRIC_SOURCE_LEAKS)
		return leaks_why_not_measured(profile);
	if (metrics[metric].source == METRIC_SOURCE_SNAPSHOTS && profile->heap != MEASURED_NOT)
		return coverage_why_no_snapshot(profile, metric);
	if (!metric_is_sampled(metric))
		return coverage_heap_obstacle(profile) ?: "heap recording was off, or never began";
	if (!event && metrics[metric].on_request)
		return "it is recorded only if `prof-run --event` names it";
	if (metric == METRIC_WALL)
		return coverage_why_not_measured(
			profile, profile_has(profile, METRIC_WAIT) ? METRIC_CPU : METRIC_WAIT);
	if (!event && metric_is_of_waits(metric))
		return profile->capture->cut_reason ?: "recording of waits was off, or never began";
	if (!event)
		return profile->capture->cut_reason ?: "CPU recording was off, or never began";
	if (!sampling_ran(&profile->samplings[metric]) && *event->problem)
		return event->problem;
	if (metrics[metric].source == METRIC_SOURCE_LOCKS)
		return library_obstacle(profile) ?: "the library never entered the program";
	return profile->capture->cut_reason ?: "nothing was counted";
}

static void gap_group_free(void *data)
{
	struct gap_group *group = data;

	g_array_unref(group->processes);
	g_free(group);
}

static int compare_groups(const void *left, const void *right)
{
	const struct gap_group *a = *(void *const *)left, *b = *(void *const *)right;

	return cost_order(a->processes->len ?: G_MAXUINT, b->processes->len ?: G_MAXUINT);
}

GPtrArray *coverage_group_gaps(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	GPtrArray *groups = g_ptr_array_new_with_free_func(gap_group_free);
	g_autoptr(GHashTable) by_reason = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 1; i < capture->gap_count; i++) {
		const struct capture_gap *gap = &capture->gaps[i];
		struct gap_group *group = g_hash_table_lookup(by_reason, gap->reason);

		if (!coverage_has_gap(profile, gap))
			continue;
		if (!group) {
			group = g_new(struct gap_group, 1);
			group->reason = gap->reason;
			group->processes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
			g_hash_table_insert(by_reason, (char *)gap->reason, group);
			g_ptr_array_add(groups, group);
		}
		if (gap->process)
			g_array_append_val(group->processes, gap->process);
	}
	g_ptr_array_sort(groups, compare_groups);
	return groups;
}

static int compare_modules(const void *left, const void *right)
{
	const struct nameless_module *a = left, *b = right;

	return ORDER(b->share, a->share);
}

static double largest_share(const struct profile *profile, const struct costs *costs)
{
	double share = 0;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		/* A short wait in nameless code is no reason to ask for symbols. */
		if (profile->total.of[metric] > 0 &&
		    (!metric_is_of_waits(metric) || metric == profile->query->metric))
			share = MAX(share,
				    (double)costs->of[metric] / (double)profile->total.of[metric]);
	return share;
}

/* By module: the costs whose blamed code has no name. Entry 0 has the code outside any. */
static struct costs *nameless_costs(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	struct costs *nameless = g_new0(struct costs, capture->module_count);
	GHashTableIter iterator;
	void *key;

	g_hash_table_iter_init(&iterator, profile->sites);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		const struct site_costs *entry = key;
		const struct capture_function *function = &capture->functions[entry->site.function];

		if (entry->site.function && !function->named)
			costs_add(&nameless[function->module], &entry->costs);
	}
	return nameless;
}

GArray *coverage_nameless_modules(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct costs *nameless = nameless_costs(profile);
	GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct nameless_module));

	for (uint32_t i = 1; i < capture->module_count; i++) {
		struct nameless_module entry = { i, largest_share(profile, &nameless[i]) };

		if (entry.share > 0 && capture->modules[i].kind == CAPTURE_MODULE_FILE)
			g_array_append_val(modules, entry);
	}
	g_array_sort(modules, compare_modules);
	return modules;
}

struct unnamed_samples coverage_unnamed_samples(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct costs *nameless = nameless_costs(profile);
	struct costs in_kernel = { 0 }, outside = { 0 };
	bool is_hidden = false;

	for (uint32_t i = 1; i < capture->module_count; i++)
		is_hidden |= capture->modules[i].kind == CAPTURE_MODULE_KERNEL &&
			     capture->modules[i].symbols == CAPTURE_SYMBOLS_UNREADABLE;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		in_kernel.of[metric] = is_hidden ? profile->samplings[metric].sampled_in_kernel : 0;
		outside.of[metric] = metric_is_sampled(metric) ? nameless[0].of[metric] : 0;
	}
	return (struct unnamed_samples){ largest_share(profile, &in_kernel),
					 largest_share(profile, &outside) };
}
