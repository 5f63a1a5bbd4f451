#include "collector/cli/comparison.h"

#include "collector/analysis/names.h"
#include "collector/base/progress.h"

static bool has_function(const struct capture *capture, const char *pattern, GError **error)
{
	g_autofree bool *matched = g_new0(bool, capture->function_count);

	return names_match(capture, "--focus", pattern, matched, error);
}

/* A function may be new or gone, but one that neither capture has is a mistake. */
static bool check_focus(const struct comparison *comparison, char **patterns, GError **error)
{
	for (; patterns && *patterns; patterns++)
		if (!has_function(comparison->captures[DIFF_OLD], *patterns, NULL) &&
		    !has_function(comparison->captures[DIFF_NEW], *patterns, error))
			return false;
	return true;
}

bool comparison_load(struct comparison *comparison, struct reading *reading, GError **error)
{
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin("reading the captures");
	struct query *query = &reading->query;
	bool cpu_may_stand_in = query->cpu_may_stand_in;

	comparison->paths = reading->paths;
	query->filter.focus_may_miss = true;
	query->cpu_may_stand_in = false;
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		comparison->captures[side] = capture_open(reading->paths[side], error);
		if (!comparison->captures[side])
			return false;
		comparison->profiles[side] = profile_new(comparison->captures[side], query, error);
		if (!comparison->profiles[side]) {
			g_prefix_error(error, "%s: ", reading->paths[side]);
			return false;
		}
	}
	if (cpu_may_stand_in && !comparison_has(comparison, query->metric) &&
	    comparison_has(comparison, METRIC_CPU)) {
		query->metric = METRIC_CPU;
		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			profile_rank_by_samples(comparison->profiles[side], METRIC_CPU);
	}
	return check_focus(comparison, query->filter.focus, error);
}

bool comparison_has(const struct comparison *comparison, enum metric metric)
{
	return profile_has(comparison->profiles[DIFF_OLD], metric) &&
	       profile_has(comparison->profiles[DIFF_NEW], metric);
}

bool comparison_has_any(const struct comparison *comparison)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (comparison_has(comparison, metric))
			return true;
	return false;
}

bool comparison_require(const struct comparison *comparison, enum metric metric, GError **error)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		if (!profile_require(comparison->profiles[side], metric, error)) {
			g_prefix_error(error, "%s: ", comparison->paths[side]);
			return false;
		}
	}
	return true;
}

void comparison_clear(struct comparison *comparison)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		profile_free(comparison->profiles[side]);
		capture_free(comparison->captures[side]);
	}
}
