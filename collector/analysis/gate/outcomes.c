#include "collector/analysis/gate/outcomes.h"

#include "collector/analysis/coverage.h"
#include "collector/analysis/estimate.h"
#include "collector/analysis/gate/test_names.h"
#include "collector/analysis/gate/test_peaks.h"
#include "collector/base/text.h"

static void outcome_free(void *data)
{
	g_array_unref(((struct outcome *)data)->sites);
	g_free(data);
}

static uint32_t suppression_count(const struct query *query)
{
	return query->suppressions ? query->suppressions->count : 0;
}

struct outcomes *outcomes_new(const struct query *query, const struct test_choice *choice)
{
	struct outcomes *result = g_new0(struct outcomes, 1);

	result->all = g_ptr_array_new_with_free_func(outcome_free);
	result->query = *query;
	result->choice = choice;
	result->used_suppressions = g_new0(bool, suppression_count(query));
	return result;
}

void outcomes_free(struct outcomes *outcomes)
{
	g_ptr_array_unref(outcomes->all);
	g_free(outcomes->used_suppressions);
	g_clear_error(&outcomes->mismatch);
	g_free(outcomes);
}

static const char *about_process(const struct profile *profile, uint32_t process,
				 const char *reason)
{
	struct capture_command command = selection_command(profile->selection, process);
	g_autofree char *program = test_name_of_program(command.size ? command.bytes : "");
	g_autofree char *text = g_strconcat(program, ": ", reason, NULL);

	return g_intern_string(text);
}

static const char *why_unscanned(const struct profile *profile, const struct test *test)
{
	uint32_t image = test->lacking[METRIC_LEAKED_BYTES];

	return about_process(profile, profile->capture->images[image].process,
			     leaks_may_be_missed(profile, image) ?
				     "not all of its blocks were known, so leaks may be missed" :
				     leaks_why_unknown(profile, image));
}

/* `of_capture` is the reason why no test has the metric, if that is so. */
static const char *why_not_exact(const struct profile *profile, const struct test *test,
				 enum metric metric, const char *of_capture)
{
	const struct capture *capture = profile->capture;
	const struct capture_gap *gap = &capture->gaps[test->gap];

	if (test->gap && !metric_is_of_cpu(metric) && metrics[metric].source != METRIC_SOURCE_WAITS)
		return gap->process ? about_process(profile, gap->process, gap->reason) :
				      g_intern_string(gap->reason);
	if (of_capture || test->has[metric])
		return of_capture;
	if (metrics[metric].source == METRIC_SOURCE_LEAKS)
		return why_unscanned(profile, test);
	return about_process(profile, capture->images[test->lacking[metric]].process,
			     metric_is_sampled(metric) ?
				     "it ended too soon, or could not be followed" :
			     metrics[metric].source == METRIC_SOURCE_SNAPSHOTS ?
				     "it ended before its pages were scanned" :
				     "the library never entered it");
}

static const char *why_capture_lacks(const struct profile *profile, enum metric metric)
{
	if (estimate_concerns(profile, metric) || estimate_rules_out(profile->capture, metric))
		return "the heap was sampled, so its figures are estimates; record with --heap=exact";
	if (profile->paused.count)
		return profile->paused.is_all ?
			       coverage_why_not_measured(profile, metric) :
			       "recording was paused for a part of the time; to gate a part of a run, use --zone, or --from and --to";
	if (metrics[metric].source == METRIC_SOURCE_LEAKS && profile->capture->run->seeks_leaks)
		return NULL;
	return profile_has(profile, metric) ?
		       NULL :
		       g_intern_string(coverage_why_not_measured(profile, metric));
}

/* From its folder alone to the whole with its NUL. */
static void note_path(struct outcome *outcome, const char *path)
{
	if (!path || *path != '/' || test_site_source_is_foreign(path))
		return;

	size_t folder = (size_t)(strrchr(path, '/') - path);

	outcome->shortest_path =
		outcome->longest_path ? MIN(outcome->shortest_path, folder) : folder;
	outcome->longest_path = MAX(outcome->longest_path, strlen(path) + 1);
}

/* Those of its arguments, and those of its sources, which `__FILE__` may hold. */
static void note_paths(struct outcome *outcome, struct capture_command command)
{
	for (const char *word = command.bytes; word < command.bytes + command.size;
	     word = strchr(word, 0) + 1)
		note_path(outcome, word);
	for (guint i = 0; i < outcome->sites->len; i++) {
		const struct test_site *site = &g_array_index(outcome->sites, struct test_site, i);

		for (unsigned depth = 0; depth < site->depth; depth++)
			note_path(outcome, site->calls[depth].file);
	}
}

static bool is_stripped(const struct capture *capture, struct capture_command command)
{
	const char *program = text_basename(command.size ? command.bytes : "");

	for (uint32_t i = 1; i < capture->module_count; i++)
		if (capture->modules[i].symbols < CAPTURE_SYMBOLS_NAMES &&
		    g_str_equal(text_basename(capture->modules[i].path), program))
			return true;
	return false;
}

/* The set of tests that run some program in which a function could be found by its name. */
static GHashTable *find_tests_with_symbols(const struct profile *profile,
					   const struct test_list *list)
{
	const struct capture *capture = profile->capture;
	GHashTable *tests = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 1; i < capture->image_count; i++) {
		struct test *test = list->by_image[i] ? list->by_image[i]->test : NULL;

		if (test && !g_hash_table_contains(tests, test) &&
		    (!profile->query->filter.focus || test->is_interpreted ||
		     !is_stripped(capture, capture->images[i].command)))
			g_hash_table_add(tests, test);
	}
	return tests;
}

static void bound_costs(struct costs *costs)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		costs->of[metric] = outcome_bound(costs->of[metric]);
}

static struct outcome *outcome_new(const struct profile *profile, const struct test *test,
				   const char *const *of_capture, GArray *sites)
{
	const struct capture_process *process = &profile->capture->processes[test->process];
	struct capture_command command = selection_command(profile->selection, test->process);
	struct outcome *outcome = g_new(struct outcome, 1);

	*outcome = (struct outcome){
		.name = g_intern_string(test->name),
		.repeats = test->repeats,
		.program_count = test->program_count,
		.thread_count = test->thread_count,
		.unscanned_count = test->unscanned_count,
		.why_unscanned = test->unscanned_count && profile->capture->run->seeks_leaks ?
					 why_unscanned(profile, test) :
					 NULL,
		.is_interpreted = test->is_interpreted,
		.has_crashed_child = test->has_crashed_child,
		.signal = process->ending == CAPTURE_ENDING_SIGNAL ? process->ending_code : 0,
		.exit_code = process->ending == CAPTURE_ENDING_EXIT ? process->ending_code : 0,
		.total = test->total,
		.highest = test->highest,
		.highest_possible = test->highest_possible,
		.sites = sites ? g_array_ref(sites) :
				 g_array_new(FALSE, FALSE, sizeof(struct test_site)),
	};
	bound_costs(&outcome->total);
	bound_costs(&outcome->highest);
	for (guint i = 0; i < outcome->sites->len; i++)
		bound_costs(&g_array_index(outcome->sites, struct test_site, i).costs);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		outcome->why_not[metric] = why_not_exact(profile, test, metric, of_capture[metric]);
	note_paths(outcome, command);
	return outcome;
}

/* A test in which the focused function took nothing has figures all the same: they are zero. */
static struct profile *filter_capture(struct outcomes *outcomes, const struct capture *capture)
{
	struct query query = outcomes->query;
	struct profile *result =
		profile_new(capture, &query, outcomes->mismatch ? NULL : &outcomes->mismatch);

	outcomes->has_matched |= result != NULL;
	query.filter.focus_may_miss = true;
	return result || !query.filter.focus ? result : profile_new(capture, &query, NULL);
}

void outcomes_add(struct outcomes *outcomes, const struct capture *capture)
{
	g_autoptr(profile) profile = filter_capture(outcomes, capture);

	if (!profile)
		return;
	outcomes->seeks_leaks |= capture->run->seeks_leaks;
	for (uint32_t i = 0; i < suppression_count(&outcomes->query); i++)
		outcomes->used_suppressions[i] |= profile->leaks.by_suppression[i].blocks != 0;

	g_autoptr(test_list) list = test_list_new(profile, outcomes->choice);
	g_autoptr(GHashTable) sites = test_sites_collect(profile, list, outcomes->wanted);
	g_autoptr(GHashTable) with_symbols = find_tests_with_symbols(profile, list);
	const char *of_capture[METRIC_COUNT];

	test_peaks_join(profile, list);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		of_capture[metric] = why_capture_lacks(profile, metric);
	for (guint i = 0; i < list->tests->len; i++) {
		const struct test *test = list->tests->pdata[i];
		struct outcome *outcome =
			outcome_new(profile, test, of_capture, g_hash_table_lookup(sites, test));

		outcome->is_stripped = !g_hash_table_contains(with_symbols, test);
		g_ptr_array_add(outcomes->all, outcome);
	}
}
