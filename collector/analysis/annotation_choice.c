#include "collector/analysis/annotation_choice.h"

#include "collector/analysis/names.h"
#include "collector/base/error.h"

static bool mark_exact(const struct capture *capture, const char *name, bool *marked)
{
	bool found = false;

	for (uint32_t i = 1; i < capture->function_count; i++)
		if (g_str_equal(name, capture->functions[i].name) ||
		    g_str_equal(name, capture->functions[i].linkage_name))
			found = marked[i] = true;
	return found;
}

/* Parameters and template arguments count only if the text has some itself. */
static void mark_partial(const struct capture *capture, const char *text, bool *marked)
{
	for (uint32_t i = 1; i < capture->function_count; i++) {
		const char *name = capture->functions[i].name;
		g_autofree char *shortened = strpbrk(text, "(<") ? NULL : name_shorten(name);

		marked[i] = strcasestr(shortened ?: name, text) != NULL;
	}
}

static bool is_in_module(const struct capture *capture, uint32_t function, const char *text)
{
	const struct capture_module *module =
		&capture->modules[capture->functions[function].module];

	return !text || strstr(module->path, text) || g_str_has_prefix(module->build_id, text);
}

/* Returns how many `module` alone has kept out. */
static unsigned collect(const struct capture *capture, const GArray *ranked, const bool *marked,
			const char *module, GArray *candidates)
{
	unsigned elsewhere = 0;

	for (guint i = 0; i < ranked->len; i++) {
		const struct function_costs *costs =
			&g_array_index(ranked, struct function_costs, i);

		if (!marked[costs->function] || !costs->total)
			continue;
		if (is_in_module(capture, costs->function, module))
			g_array_append_vals(candidates, costs, 1);
		else
			elsewhere++;
	}
	return elsewhere;
}

static bool marks_no_code(const struct capture *capture, const bool *marked)
{
	for (uint32_t i = 1; i < capture->frame_count; i++)
		if (capture->frames[i].kind != CAPTURE_FRAME_CODE &&
		    marked[capture->places[capture->frames[i].place].function])
			return true;
	return false;
}

bool annotation_choose(const struct profile *profile, const char *pattern, const char *module,
		       struct choice *ret, GError **error)
{
	const struct capture *capture = profile->capture;
	const struct filter *filter = &profile->query->filter;
	const char *metric = metrics[profile->query->metric].name;
	bool is_filtered = filter_narrows(filter) || filter_has_window(filter);
	g_autoptr(function_tree) tree =
		function_tree_new(profile, profile->query->metric, TREE_BY_FUNCTION, false);
	g_autoptr(GArray) ranked = function_tree_rank(tree, pattern != NULL);
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct function_costs));
	g_autofree bool *marked = g_new0(bool, capture->function_count);
	bool is_known = pattern && (mark_exact(capture, pattern, marked) ||
				    names_match(capture, "", pattern, marked, NULL));

	if (!is_known)
		mark_partial(capture, pattern ?: "", marked);

	unsigned elsewhere = collect(capture, ranked, marked, module, candidates);

	if (candidates->len) {
		*ret = (struct choice){ g_steal_pointer(&candidates), !is_known };
		return true;
	}
	if (elsewhere)
		return error_set(
			error,
			"--module '%s' has no such function; leave it out to see which module does",
			module);
	if (!pattern)
		return error_set(error, "no function has any %s%s; try another --metric", metric,
				 is_filtered ? " within the filters" : "");
	if (is_known && marks_no_code(capture, marked))
		return error_set(
			error,
			"'%s' stands for costs without a stack, so it has no code to show; name a function",
			pattern);
	if (is_known)
		return error_set(
			error,
			"'%s' has no %s%s, so there is nothing to show; try another --metric",
			pattern, metric, is_filtered ? " within the filters" : " in this capture");
	return error_set(
		error,
		"no function like '%s' has any %s; `prof annotate` without a function lists those that do",
		pattern, metric);
}
