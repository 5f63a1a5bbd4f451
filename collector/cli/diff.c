/* prof diff: compares two captures. */
#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/cli/commands.h"
#include "collector/cli/comparison.h"
#include "collector/report/diff_json.h"
#include "collector/report/diff_text.h"

enum { GLANCE_ROWS = 4, FUNCTION_ROWS = 15, STACK_ROWS = 5, CHOSEN_ROWS = 25 };

static const char about[] =
	"Compares two captures: the totals of every metric, and the functions that changed most. With\n"
	"--metric, that one by function and by stack. Calls are matched by name, never by line.";

static const char examples[] = "  prof diff before.prof after.prof\n"
			       "  prof diff --metric cpu --sort total before.prof after.prof\n"
			       "  prof diff --metric live-bytes --stacks monday.prof friday.prof\n"
			       "  prof diff --json before.prof after.prof | jq .totals.allocs\n";

/* The others mostly repeat what one of these says, and get a turn only if these say nothing. */
static const enum metric glanced_metrics[] = {
	METRIC_LEAKED_BYTES, METRIC_ALLOCS,	METRIC_ALLOC_BYTES,
	METRIC_PEAK_BYTES,   METRIC_LIVE_BYTES, METRIC_MAPPED_BYTES,
	METRIC_CPU,	     METRIC_WAIT,	METRIC_LOCK_WAIT,
};

struct diff_options {
	gboolean functions, stacks, json, wide;
	bool has_limit, by_total;
	unsigned limit;
	struct terminal terminal;
};

static bool parse_arguments(struct reading *reading, struct diff_options *options, char **arguments,
			    GError **error)
{
	g_autofree char *limit = NULL, *sort = NULL, *color = NULL;
	gboolean keep_wrappers = FALSE;
	const GOptionEntry entries[] = {
		OPTION_FLAG("functions", 0, &options->functions, "the changes by function"),
		OPTION_FLAG("stacks", 0, &options->stacks, "the changes by stack"),
		OPTION_FLAG("json", 0, &options->json, "print one JSON object"),
		OPTION_TEXT("limit", 'n', &limit, "ROWS", "rows in each table; 0 for all"),
		OPTION_SORT(&sort),
		OPTION_KEEP_WRAPPERS(&keep_wrappers),
		OPTION_WRAPPER(&reading->query.wrappers),
		OPTION_FLAG("wide", 'w', &options->wide, "whole names and paths, however long"),
		OPTION_COLOR(&color),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof diff", about, entries, examples };

	reading->operands = "OLD NEW";
	if (!reading_parse(reading, &syntax, arguments, error))
		return false;
	if (!reading->paths || g_strv_length(reading->paths) != DIFF_SIDES)
		return error_set(error, "two captures must be named; use `prof diff OLD NEW`");
	reading->query.keep_wrappers = keep_wrappers;
	options->has_limit = limit != NULL;
	options->functions |= sort && !options->stacks;
	return command_line_count("--limit", limit, &options->limit, error) &&
	       reading_parse_sort(sort, &options->by_total, error) &&
	       command_line_terminal(color, &options->terminal, error);
}

static unsigned rows(const struct diff_options *options, unsigned by_default)
{
	return options->has_limit ? options->limit : by_default;
}

static struct diff *compare(const struct comparison *comparison)
{
	return diff_new(comparison_profiles(comparison),
			comparison->profiles[DIFF_NEW]->query->metric, TREE_BY_NAME);
}

/* Returns whether it has listed any function. */
static bool put_glance(struct page *page, const struct comparison *comparison, enum metric metric,
		       unsigned limit)
{
	if (!comparison_has(comparison, metric) ||
	    !(comparison->profiles[DIFF_OLD]->total.of[metric] ||
	      comparison->profiles[DIFF_NEW]->total.of[metric]))
		return false;

	g_autoptr(diff) diff = diff_new(comparison_profiles(comparison), metric, TREE_OF_ENDS);

	return diff_text_put_glance(page, diff, limit);
}

static void put_glances(struct page *page, const struct comparison *comparison, unsigned limit)
{
	/* Wall time is nothing but two of those. */
	bool is_done[METRIC_COUNT] = { [METRIC_WALL] = true };
	bool has_changes = false;

	for (size_t i = 0; i < G_N_ELEMENTS(glanced_metrics); i++) {
		has_changes |= put_glance(page, comparison, glanced_metrics[i], limit);
		is_done[glanced_metrics[i]] = true;
	}
	for (enum metric metric = 0; metric < METRIC_COUNT && !has_changes; metric++)
		has_changes = !is_done[metric] && put_glance(page, comparison, metric, limit);
	page_gap(page);
	page_wrap(page, STYLE_DIM, 0, "%sMore: --metric METRIC, --stacks, --sort total, --help",
		  has_changes ? "" : "No function changed beyond the error of sampling. ");
	page_end_line(page);
}

static void put_tables(struct page *page, const struct comparison *comparison,
		       const struct diff_options *options)
{
	g_autoptr(diff) diff = compare(comparison);
	bool has_both = options->functions == options->stacks;

	if (has_both || options->functions)
		diff_text_put_functions(page, diff,
					rows(options, has_both ? FUNCTION_ROWS : CHOSEN_ROWS),
					options->by_total);
	if (has_both || options->stacks)
		diff_text_put_stacks(page, diff,
				     rows(options, has_both ? STACK_ROWS : CHOSEN_ROWS));
}

static void put_comparison(struct page *page, const struct comparison *comparison,
			   const struct diff_options *options, bool has_one_metric)
{
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin("comparing");

	diff_text_put_header(page, comparison_profiles(comparison), comparison->paths);
	diff_text_put_totals(page, comparison_profiles(comparison), !has_one_metric);
	if (has_one_metric)
		put_tables(page, comparison, options);
	else
		put_glances(page, comparison, rows(options, GLANCE_ROWS));
}

bool command_diff(char **arguments, GError **error)
{
	g_auto(reading) reading = { 0 };
	g_auto(comparison) comparison = { 0 };
	struct diff_options options = { 0 };

	if (!parse_arguments(&reading, &options, arguments, error))
		return false;

	bool has_one_metric = reading.has_metric || reading.query.filter.at.given ||
			      options.functions || options.stacks;

	reading.query.all_metrics = !has_one_metric && !options.json;
	if (!comparison_load(&comparison, &reading, error) ||
	    ((has_one_metric || !comparison_has_any(&comparison)) &&
	     !comparison_require(&comparison, reading.query.metric, error)))
		return false;
	if (options.json) {
		g_autoptr(diff) diff = comparison_has(&comparison, reading.query.metric) ?
					       compare(&comparison) :
					       NULL;

		if (diff && !diff_json_check(diff, options.limit, error))
			return false;
		diff_json_write(stdout, comparison_profiles(&comparison), diff, options.limit,
				options.by_total);
		return true;
	}

	g_auto(page) page = page_new(options.terminal);

	page.whole_names = options.wide;
	put_comparison(&page, &comparison, &options, has_one_metric);
	fputs(page.text->str, stdout);
	return true;
}
