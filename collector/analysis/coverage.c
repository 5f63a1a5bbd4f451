#include "collector/analysis/coverage.h"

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

const char *coverage_heap_obstacle(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const char *of_run = NULL;

	for (uint32_t i = 1; i < capture->gap_count; i++) {
		const struct capture_gap *gap = &capture->gaps[i];

		if (!gap->process)
			of_run = of_run ?: gap->reason;
		else if (coverage_has_gap(profile, gap))
			return gap->reason;
	}
	return of_run ?: capture->cut_reason;
}

const char *coverage_why_not_measured(const struct profile *profile, enum metric metric)
{
	const struct capture_event *event = profile->samplings[metric].event;

	if (!metric_is_sampled(metric))
		return coverage_heap_obstacle(profile) ?: "heap recording was off, or never began";
	if (!event && metrics[metric].on_request)
		return "it is recorded only if `prof-run --event` names it";
	if (!event)
		return profile->capture->cut_reason ?: "CPU recording was off, or never began";
	if (!sampling_ran(&profile->samplings[metric]) && *event->problem)
		return event->problem;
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

	return (a->share < b->share) - (a->share > b->share);
}

GArray *coverage_nameless_modules(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autofree struct costs *nameless = g_new0(struct costs, capture->module_count);
	GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct nameless_module));
	GHashTableIter iterator;
	void *key;

	g_hash_table_iter_init(&iterator, profile->sites);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		const struct site_costs *entry = key;
		const struct capture_function *function = &capture->functions[entry->site.function];

		if (!function->named)
			costs_add(&nameless[function->module], &entry->costs);
	}
	for (uint32_t i = 1; i < capture->module_count; i++) {
		struct nameless_module entry = { .module = i };

		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			if (profile->total.of[metric] > 0)
				entry.share =
					MAX(entry.share, (double)nameless[i].of[metric] /
								 (double)profile->total.of[metric]);
		if (entry.share > 0)
			g_array_append_val(modules, entry);
	}
	g_array_sort(modules, compare_modules);
	return modules;
}
