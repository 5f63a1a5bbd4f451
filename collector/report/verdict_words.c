#include "collector/report/verdict_words.h"

#include "collector/base/files.h"
#include "collector/base/text.h"

enum { OTHER_SITES = 2 };

/* A build in another folder or container has the same files under another start. */
static char *find_in_checkout(const char *root, const char *file)
{
	g_autofree char *path = g_canonicalize_filename(file, root);
	size_t root_length = g_str_equal(root, "/") ? 0 : strlen(root);

	if (*file == '/' && strncmp(path, root, root_length) == 0 && path[root_length] == '/')
		return g_strdup(path + root_length + 1);
	if (test_site_source_is_foreign(path))
		return NULL;

	g_auto(GStrv) candidates = files_tails_under(root, file);

	for (char **candidate = candidates; *candidate; candidate++)
		if (g_file_test(*candidate, G_FILE_TEST_IS_REGULAR))
			return g_strdup(*candidate + root_length + 1);
	return NULL;
}

const char *verdict_path_in_checkout(const struct verdict_view *view, const char *file)
{
	void *path = NULL;

	if (file && !g_hash_table_lookup_extended(view->paths, file, NULL, &path))
		g_hash_table_insert(view->paths, (void *)file,
				    path = find_in_checkout(view->root, file));
	return path;
}

char *verdict_headline(const struct verdict_view *view)
{
	const struct verdict *verdict = view->verdict;
	unsigned regressions = verdict->counts[RULING_REGRESSION];
	struct figure tests = units_counted(verdict->test_count, "test", "tests");
	GString *text = g_string_new(NULL);

	if (!verdict->tests->len)
		return g_string_free(g_string_append(text, "cannot judge"), FALSE);
	if (verdict->counts[RULING_UNJUDGED] && !regressions)
		g_string_printf(text, "cannot judge %s%s", verdict->test_count > 1 ? "all of " : "",
				tests.text);
	else
		g_string_printf(
			text, "%s in %s",
			regressions ? units_counted(regressions, "regression", "regressions").text :
				      "no regressions",
			tests.text);
	if (verdict->counts[RULING_UNJUDGED] && regressions)
		g_string_append(text, ", not all of which can be judged");
	if (view->baseline_path)
		g_string_append_printf(text, ", against %s", view->baseline_path);
	return g_string_free(text, FALSE);
}

bool verdict_wants_refresh(const struct verdict_view *view)
{
	/* A run that cannot be judged would make a bad baseline. */
	if (!view->refresh || view->verdict->counts[RULING_UNJUDGED])
		return false;
	for (guint i = 0; i < view->verdict->rulings->len; i++)
		if (!((const struct ruling *)view->verdict->rulings->pdata[i])->limit)
			return true;
	return false;
}

static const struct site_change *change_at(const struct ruling *ruling, guint index)
{
	return ruling->changes && index < ruling->changes->len ?
		       &g_array_index(ruling->changes, struct site_change, index) :
		       NULL;
}

const struct site_call *ruling_place(const struct verdict_view *view, const struct ruling *ruling)
{
	const struct site_change *top = change_at(ruling, 0);
	const struct site_call *with_file = NULL;

	for (unsigned i = 0; top && i < top->site->depth; i++) {
		const struct site_call *call = &top->site->calls[i];

		if (call->line && verdict_path_in_checkout(view, call->file))
			return call;
		if (!with_file && call->line && call->file)
			with_file = call;
	}
	return with_file;
}

char *ruling_location(const struct verdict_view *view, const struct ruling *ruling)
{
	const struct site_call *place = ruling_place(view, ruling);

	return place ? g_strdup_printf("%s:%u",
				       verdict_path_in_checkout(view, place->file) ?: place->file,
				       place->line) :
		       NULL;
}

static struct figure figure_of(const struct ruling *ruling, int64_t value)
{
	return units_format(metrics[ruling->metric].unit, value);
}

/* `BEFORE SEPARATOR NOW`, with every digit where the rounded figures would be the same. */
static void append_pair(GString *text, const struct ruling *ruling, int64_t first,
			const char *separator, int64_t second)
{
	const char *unit = metrics[ruling->metric].unit == UNIT_BYTES ? "B" : "ns";

	if (g_str_equal(figure_of(ruling, first).text, figure_of(ruling, second).text) &&
	    first != second)
		g_string_append_printf(text, "%s %s%s%s %s", units_count(first).text, unit,
				       separator, units_count(second).text, unit);
	else
		g_string_append_printf(text, "%s%s%s", figure_of(ruling, first).text, separator,
				       figure_of(ruling, second).text);
}

/* The sites add up the peaks of all programs and repeats, which the test's figure does not. */
static bool sites_are_summed(const struct ruling *ruling)
{
	return metrics[ruling->metric].moment == METRIC_AT_PEAK &&
	       ruling->outcome->program_count > 1;
}

static void append_limit(GString *text, const struct ruling *ruling)
{
	const struct limit *limit = ruling->limit;
	const struct site_change *top = change_at(ruling, 0);

	g_string_append(text, metrics[ruling->metric].name);
	if (limit->function)
		g_string_append_printf(text, " in %s", *limit->function);
	if (limit->zone)
		g_string_append_printf(text, " in zone %s", *limit->zone);
	g_string_append(text, " is ");
	append_pair(text, ruling, ruling->figure, ", over the limit of ", limit->most);
	if (top && ruling->outcome->repeats == 1 && !sites_are_summed(ruling))
		g_string_append_printf(text, "; %s has %s", top->site->calls[0].function,
				       figure_of(ruling, top->now).text);
	else if (top)
		g_string_append_printf(text, "; %s has most", top->site->calls[0].function);
}

static void append_leak(GString *text, const struct ruling *ruling, const struct site_change *top)
{
	const struct baseline_test *before = ruling->before;
	g_autoptr(GArray) sizes = site_changes_find(before, ruling->outcome, METRIC_LEAKED_BYTES);
	int64_t bytes = 0;

	for (guint i = 0; i < sizes->len && !bytes; i++) {
		const struct site_change *size = &g_array_index(sizes, struct site_change, i);

		if (size->site->calls[0].function == top->site->calls[0].function &&
		    size->site->calls[0].line == top->site->calls[0].line)
			bytes = size->now - size->before;
	}
	g_string_append_printf(text, "new leak, %s in %s, allocated in %s", units_bytes(bytes).text,
			       units_counted(top->now - top->before, "block", "blocks").text,
			       top->site->calls[0].function);
}

static void append_growth(GString *text, const struct ruling *ruling, const struct site_change *top)
{
	const char *function = top->site->calls[0].function;
	int64_t growth = cost_difference(top->now, top->before);

	if (ruling->metric == METRIC_ALLOCS)
		g_string_append_printf(
			text, "%s makes %s", function,
			units_counted(growth, "new allocation", "new allocations").text);
	else if (ruling->metric == METRIC_ALLOC_BYTES)
		g_string_append_printf(text, "%s allocates %s more", function,
				       units_bytes(growth).text);
	else if (sites_are_summed(ruling))
		g_string_append_printf(text, "%s adds most to %s", function,
				       metrics[ruling->metric].name);
	else if (ruling->metric == METRIC_PEAK_BYTES)
		g_string_append_printf(text, "%s holds %s more at the peak", function,
				       units_bytes(growth).text);
	else if (ruling->metric == METRIC_LEAKED_BYTES)
		g_string_append_printf(text, "%s leaks %s more", function,
				       units_bytes(growth).text);
	else if (ruling->metric == METRIC_LEAKED_ALLOCS)
		append_leak(text, ruling, top);
	else
		g_string_append_printf(text, "%s adds %s to %s", function,
				       figure_of(ruling, growth).text,
				       metrics[ruling->metric].name);
}

static void append_regression(GString *text, const struct ruling *ruling)
{
	const struct site_change *top = change_at(ruling, 0);

	if (top)
		append_growth(text, ruling, top);
	else
		g_string_append_printf(text, "%s has grown", metrics[ruling->metric].name);
	if (top && ruling->metric == METRIC_LEAKED_ALLOCS &&
	    ruling->figure == top->now - top->before)
		return;
	g_string_append(text, " (");
	append_pair(text, ruling, ruling->allowance.high, " -> ", ruling->figure);
	g_string_append(text, ruling->metric == METRIC_LEAKED_ALLOCS ? " leaked blocks)" : ")");
}

char *ruling_message(const struct ruling *ruling)
{
	GString *text = g_string_new(NULL);

	if (ruling->kind == RULING_UNJUDGED) {
		g_string_append(text, ruling->why);
	} else if (ruling->kind == RULING_NEW) {
		g_string_append(text, "it is not in the baseline");
	} else if (ruling->kind == RULING_MISSING) {
		g_string_append(text, "it is in the baseline, and did not run");
	} else if (ruling->kind == RULING_IMPROVEMENT) {
		g_string_append_printf(text, "%s ", metrics[ruling->metric].name);
		append_pair(text, ruling, ruling->allowance.low, " -> ", ruling->figure);
	} else if (ruling->limit) {
		append_limit(text, ruling);
	} else {
		append_regression(text, ruling);
	}
	return g_string_free(text, FALSE);
}

char *ruling_sentence(const struct ruling *ruling)
{
	g_autofree char *message = ruling_message(ruling);

	return ruling->test ? g_strdup_printf("test \"%s\": %s", ruling->test, message) :
			      g_steal_pointer(&message);
}

static void append_call(GString *text, const struct site_call *call)
{
	g_string_append(text, call->function);
	if (call->file && call->line)
		g_string_append_printf(text, " %s:%u", text_basename(call->file), call->line);
}

static char *describe_stack(const struct site_change *change)
{
	const struct test_site *site = change->site;
	GString *text = g_string_new(NULL);

	if (site->via)
		g_string_append_printf(text, "%s < ", site->via);
	for (unsigned i = 0; i < site->depth; i++) {
		g_string_append(text, i ? " < " : "");
		append_call(text, &site->calls[i]);
		if (!i && change->twin_line)
			g_string_append_printf(text, " (or line %u, which has the same figures)",
					       change->twin_line);
	}
	return g_string_free(text, FALSE);
}

static char *describe_other(const struct ruling *ruling, const struct site_change *change)
{
	GString *text = g_string_new(NULL);

	if (sites_are_summed(ruling))
		g_string_assign(text, "also in ");
	else
		g_string_printf(
			text, "also %s%s in ", ruling->limit ? "" : "+",
			figure_of(ruling, cost_difference(change->now, change->before)).text);
	append_call(text, change->site->calls);
	return g_string_free(text, FALSE);
}

static void append_ground(GString *text, const struct ruling *ruling)
{
	const struct allowance *allowance = &ruling->allowance;
	const char *noun = metrics[ruling->metric].unit == UNIT_COUNT ? "count" : "figure";
	unsigned runs = ruling->before->runs;

	if (allowance->ground == ALLOWED_BY_USER) {
		g_string_append(text, "as --allow says");
	} else if (allowance->ground == ALLOWED_FOR_INTERPRETER) {
		g_string_append(text, "an interpreter's figures vary a little");
	} else if (allowance->ground == ALLOWED_AS_TIMING) {
		g_string_append(text, "the figure depends on the machine and its load");
	} else if (allowance->ground == ALLOWED_BY_SPREAD) {
		g_string_append(text, "it varied from ");
		append_pair(text, ruling, allowance->low, " to ", allowance->high);
		g_string_append_printf(text, " in %s",
				       units_counted(runs, "baseline run", "baseline runs").text);
	} else if (runs > 1) {
		g_string_append_printf(text, "the %s was the same in %u of %u baseline runs", noun,
				       runs, runs);
	} else {
		g_string_append_printf(
			text, "the baseline has one run; give it several if this %s varies", noun);
	}
}

static char *describe_allowance(const struct ruling *ruling)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "allowed +%s", figure_of(ruling, ruling->allowance.for_noise).text);
	if (ruling->allowance.for_machine)
		g_string_append_printf(text, ", and +%s for paths and libc's set-up",
				       figure_of(ruling, ruling->allowance.for_machine).text);
	g_string_append(text, ": ");
	append_ground(text, ruling);
	return g_string_free(text, FALSE);
}

char **ruling_details(const struct ruling *ruling)
{
	GPtrArray *lines = g_ptr_array_new();
	const struct baseline_test *before = ruling->before;
	const struct site_change *top = change_at(ruling, 0), *other;

	if (top)
		g_ptr_array_add(lines, describe_stack(top));
	/* Those with a hundredth of the growth or less are mostly noise. */
	for (guint i = 1; i <= OTHER_SITES && (other = change_at(ruling, i)); i++)
		if (metric_is_of_leaks(ruling->metric) ||
		    other->now - other->before > (top->now - top->before) / 100)
			g_ptr_array_add(lines, describe_other(ruling, other));
	if (before && before->name != ruling->test)
		g_ptr_array_add(lines,
				g_strdup_printf("the baseline calls it \"%s\"", before->name));
	if (before && before->repeats != ruling->outcome->repeats)
		g_ptr_array_add(
			lines,
			g_strdup_printf(
				"it ran %s, and %u in the baseline, whose figures are scaled to match",
				units_counted(ruling->outcome->repeats, "time", "times").text,
				before->repeats));
	if (before && ruling->kind == RULING_REGRESSION &&
	    (ruling->allowance.high || !metric_is_of_leaks(ruling->metric)))
		g_ptr_array_add(lines, describe_allowance(ruling));
	g_ptr_array_add(lines, NULL);
	return (char **)g_ptr_array_free(lines, FALSE);
}
