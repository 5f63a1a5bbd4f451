#include "collector/analysis/gate/baseline.h"

#include "collector/base/error.h"

static void baseline_test_free(void *data)
{
	g_array_unref(((struct baseline_test *)data)->sites);
	g_free(data);
}

struct baseline *baseline_new(void)
{
	struct baseline *result = g_new0(struct baseline, 1);

	result->tests = g_ptr_array_new_with_free_func(baseline_test_free);
	result->by_name = g_hash_table_new(NULL, NULL);
	return result;
}

void baseline_free(struct baseline *baseline)
{
	gate_settings_clear(&baseline->settings);
	g_ptr_array_unref(baseline->tests);
	g_hash_table_unref(baseline->by_name);
	g_free(baseline);
}

struct baseline_test *baseline_add_test(struct baseline *baseline, const char *name)
{
	struct baseline_test *test = g_new0(struct baseline_test, 1);

	test->name = name;
	test->runs = test->repeats = 1;
	test->sites = g_array_new(FALSE, FALSE, sizeof(struct test_site));
	g_ptr_array_add(baseline->tests, test);
	g_hash_table_insert(baseline->by_name, (void *)name, test);
	return test;
}

int64_t baseline_scale(int64_t figure, enum metric metric, unsigned from, unsigned to,
		       bool round_up)
{
	if (from == to || metrics[metric].moment == METRIC_AT_PEAK)
		return outcome_bound(figure);

	__int128 scaled = ((__int128)figure * to + (round_up ? from - 1 : 0)) / from;

	return outcome_bound((int64_t)CLAMP(scaled, 0, INT64_MAX));
}

static void take_sites(struct baseline_test *test, const struct outcome *outcome,
		       const struct gate_settings *settings)
{
	/* Shares of an unsteady peak would only change every line at each refresh. */
	bool drops_peaks = (outcome->thread_count || outcome->is_interpreted) &&
			   !gate_settings_insist(settings, METRIC_PEAK_BYTES);

	g_array_set_size(test->sites, 0);
	g_array_append_vals(test->sites, outcome->sites->data, outcome->sites->len);
	for (guint i = 0; i < test->sites->len; i++) {
		int64_t *figures = g_array_index(test->sites, struct test_site, i).costs.of;

		if (drops_peaks)
			figures[METRIC_PEAK_BYTES] = 0;
		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			figures[metric] = baseline_scale(figures[metric], metric, outcome->repeats,
							 test->repeats, true);
	}
}

static bool add_run(struct baseline_test *test, const struct outcome *outcome,
		    const struct gate_settings *settings, GError **error)
{
	int64_t allocs = baseline_scale(outcome->total.of[METRIC_ALLOCS], METRIC_ALLOCS,
					outcome->repeats, test->repeats, true);

	if (test->runs == 1 || allocs > test->high.of[METRIC_ALLOCS])
		take_sites(test, outcome, settings);
	if (outcome->why_unscanned)
		test->unscanned_count = MAX(test->unscanned_count, outcome->unscanned_count);
	test->signal = test->signal ?: outcome->signal;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		int64_t figure = MAX(outcome->total.of[metric], 0);
		int64_t low =
			baseline_scale(figure, metric, outcome->repeats, test->repeats, false);
		int64_t high =
			baseline_scale(figure, metric, outcome->repeats, test->repeats, true);

		if (!gate_settings_want(settings, metric) ||
		    (outcome->why_not[metric] && metric_is_of_leaks(metric) &&
		     !settings->is_asked[metric]))
			continue;
		if (outcome->why_not[metric])
			return error_set(
				error,
				"test \"%s\" has no figure for %s (%s); record it again, or leave it out with --exclude",
				test->name, metrics[metric].name, outcome->why_not[metric]);
		test->low.of[metric] = test->has[metric] ? MIN(test->low.of[metric], low) : low;
		test->high.of[metric] = MAX(test->high.of[metric], high);
		test->has[metric] = true;
	}
	return true;
}

static int compare_figures(const void *left, const void *right)
{
	return cost_order(*(const int64_t *)left, *(const int64_t *)right);
}

/* The figure that the site after the highest `count` has. */
static int64_t figure_beyond(const GArray *sites, enum metric metric, unsigned count)
{
	g_autofree int64_t *figures = g_new(int64_t, sites->len);

	for (guint i = 0; i < sites->len; i++)
		figures[i] = g_array_index(sites, struct test_site, i).costs.of[metric];
	qsort(figures, sites->len, sizeof(*figures), compare_figures);
	return figures[count];
}

/* Each metric that the sites have gets an equal share of the limit. */
static void drop_small_sites(struct baseline_test *test, unsigned limit)
{
	struct costs borders = { 0 };
	unsigned metric_count = 0, kept = 0;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		metric_count += test->high.of[metric] > 0;
	if (!limit || test->sites->len <= limit || !metric_count)
		return;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (test->has[metric])
			borders.of[metric] = figure_beyond(
				test->sites, metric,
				MIN(MAX(limit / metric_count, 1), test->sites->len - 1));
	for (guint i = 0; i < test->sites->len; i++) {
		const struct test_site *site = &g_array_index(test->sites, struct test_site, i);
		bool is_kept = test_site_is_systems(site);

		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			is_kept |= test->has[metric] && site->costs.of[metric] > borders.of[metric];
		for (enum metric metric = 0; !is_kept && metric < METRIC_COUNT; metric++)
			test->unlisted.of[metric] =
				MAX(test->unlisted.of[metric], site->costs.of[metric]);
		if (is_kept)
			g_array_index(test->sites, struct test_site, kept++) = *site;
	}
	g_array_set_size(test->sites, kept);
}

static int compare_tests(const void *left, const void *right)
{
	return strcmp((*(struct baseline_test *const *)left)->name,
		      (*(struct baseline_test *const *)right)->name);
}

struct baseline *baseline_of_outcomes(const GPtrArray *outcomes,
				      const struct gate_settings *settings, unsigned site_limit,
				      GError **error)
{
	g_autoptr(baseline) result = baseline_new();

	if (!gate_settings_inherit(&result->settings, settings, error))
		return NULL;
	for (guint i = 0; i < outcomes->len; i++) {
		const struct outcome *outcome = outcomes->pdata[i];
		struct baseline_test *test = g_hash_table_lookup(result->by_name, outcome->name);

		if (test) {
			test->runs++;
		} else {
			test = baseline_add_test(result, outcome->name);
			test->repeats = outcome->repeats;
		}
		if (!add_run(test, outcome, settings, error))
			return NULL;
	}
	for (guint i = 0; i < result->tests->len; i++)
		drop_small_sites(result->tests->pdata[i], site_limit);
	g_ptr_array_sort(result->tests, compare_tests);
	return g_steal_pointer(&result);
}
