/* prof report: prints a capture for people, or as JSON. */
#include "collector/base/progress.h"
#include "collector/cli/commands.h"
#include "collector/cli/reading.h"
#include "collector/report/json_report.h"
#include "collector/report/sections.h"

enum {
	TABLE_ROWS = 10,
	CHOSEN_TABLE_ROWS = 25,
	TREE_ROWS = 40,
	CALLER_DEPTH = 6,
};
#define TREE_MIN_PERCENT 1.0

static const char about[] =
	"Prints the summary, the top waits, locks, call sites and functions, resident memory, the\n"
	"processes and threads, the sizes, and charts over time. Naming sections prints those alone.";

static const char examples[] =
	"  prof report app.prof\n"
	"  prof report --metric cpu --top-down app.prof\n"
	"  prof report --metric peak-bytes --bottom-up app.prof\n"
	"  prof report --waits --locks app.prof\n"
	"  prof report --memory --rss app.prof\n"
	"  prof report --callers parse_line app.prof\n"
	"  prof report --process cc1plus --functions --sort total -n 50 make.prof\n"
	"  prof report --at 1.5s --sites app.prof\n"
	"  prof report --json app.prof | jq .totals\n";

struct report_options {
	struct sections sections;
	gboolean bottom_up, top_down, json, wide, keep_wrappers;
	char **callers, **callees;
	char *limit, *depth, *min_percent, *sort, *color;
};

typedef struct report_options report_options;

static void report_options_clear(struct report_options *options)
{
	g_strfreev(options->callers);
	g_strfreev(options->callees);
	g_free(options->limit);
	g_free(options->depth);
	g_free(options->min_percent);
	g_free(options->sort);
	g_free(options->color);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(report_options, report_options_clear)

/* The options, checked and with their defaults. */
struct plan {
	struct report_request request;
	unsigned tree_rows, caller_depth, callee_depth;
	double min_percent;
	struct terminal terminal;
};

static bool parse_arguments(struct reading *reading, struct report_options *options,
			    char **arguments, GError **error)
{
	struct sections *sections = &options->sections;
	const GOptionEntry entries[] = {
		OPTION_FLAG("summary", 0, &sections->summary, "the screen that ends a run"),
		OPTION_FLAG("waits", 0, &sections->waits, "what threads waited for, and where"),
		OPTION_FLAG("locks", 0, &sections->locks,
			    "each contended lock: who waited, who held it"),
		OPTION_FLAG("stalls", 0, &sections->stalls,
			    "where threads were still waiting at the end"),
		OPTION_FLAG("memory", 0, &sections->memory,
			    "what resident memory held near its peak"),
		OPTION_FLAG("leaks", 0, &sections->leaks, "what was leaked, and by which calls"),
		OPTION_FLAG("pools", 0, &sections->pools, "the program's own allocators"),
		OPTION_FLAG("sites", 0, &sections->sites, "the lines that allocate, or take time"),
		OPTION_FLAG("functions", 0, &sections->functions,
			    "functions, alone (self) and with callees (total)"),
		OPTION_FLAG("tests", 0, &sections->tests, "each test of a test run"),
		OPTION_FLAG("processes", 0, &sections->processes, "each process"),
		OPTION_FLAG("threads", 0, &sections->threads,
			    "each thread, and where it was started"),
		OPTION_FLAG("zones", 0, &sections->items[ITEM_ZONE],
			    "each zone's times, and the costs inside it"),
		OPTION_FLAG("frames", 0, &sections->items[ITEM_FRAME],
			    "the times between frame marks"),
		OPTION_FLAG("spans", 0, &sections->items[ITEM_SPAN], "the times of spans"),
		OPTION_FLAG("flows", 0, &sections->items[ITEM_FLOW], "the times of flows"),
		OPTION_FLAG("tracks", 0, &sections->items[ITEM_TRACK],
			    "work that was timed elsewhere"),
		OPTION_FLAG("counters", 0, &sections->items[ITEM_COUNTER],
			    "the range of each counter"),
		OPTION_FLAG("markers", 0, &sections->items[ITEM_MARKER],
			    "the markers, and their times"),
		OPTION_FLAG("sizes", 0, &sections->sizes, "a histogram of allocation sizes"),
		OPTION_FLAG("timeline", 0, &sections->timeline, "a chart of the heap over time"),
		OPTION_FLAG("growth", 0, &sections->growth,
			    "call sites whose live heap rose steadily"),
		OPTION_FLAG("rss", 0, &sections->rss, "a chart of resident memory over time"),
		OPTION_FLAG("activity", 0, &sections->activity,
			    "a chart of CPU use, waits or an event over time"),
		OPTION_FLAG("coverage", 0, &sections->coverage, "all that could not be seen"),
		OPTION_FLAG("bottom-up", 'g', &options->bottom_up,
			    "a tree of the callers of each call site"),
		OPTION_FLAG("top-down", 0, &options->top_down,
			    "a tree of calls from main and each thread"),
		OPTION_LIST("callers", &options->callers, "PATTERN",
			    "a tree of a function's callers"),
		OPTION_LIST("callees", &options->callees, "PATTERN",
			    "a tree of what a function calls"),
		OPTION_FLAG("json", 0, &options->json, "print one JSON object"),
		OPTION_TEXT("limit", 'n', &options->limit, "ROWS",
			    "rows in each table or tree; 0 for all"),
		OPTION_TEXT("depth", 0, &options->depth, "LEVELS",
			    "levels in each tree; 0 for all"),
		OPTION_TEXT("min-percent", 0, &options->min_percent, "N",
			    "hide smaller branches of a tree (default: 1)"),
		OPTION_SORT(&options->sort),
		OPTION_KEEP_WRAPPERS(&options->keep_wrappers),
		OPTION_WRAPPER(&reading->query.wrappers),
		OPTION_FLAG("wide", 'w', &options->wide, "whole names and paths, however long"),
		OPTION_COLOR(&options->color),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof report", about, entries, examples };

	if (!reading_parse(reading, &syntax, arguments, error))
		return false;
	reading->query.keep_wrappers = options->keep_wrappers;
	if (reading->query.idle == IDLE_KEPT && !options->json)
		reading->query.idle = IDLE_UNRANKED;
	return true;
}

static bool make_plan(const struct report_options *options, struct plan *plan, GError **error)
{
	bool has_trees =
		options->bottom_up || options->top_down || options->callers || options->callees;
	bool is_default = !has_trees && memcmp(&options->sections, &(struct sections){ 0 },
					       sizeof(struct sections)) == 0;

	*plan = (struct plan){
		.request = { .named = options->sections,
			     .is_default = is_default,
			     .has_trees = has_trees,
			     .table_rows = options->json ? 0 :
					   is_default	 ? TABLE_ROWS :
							   CHOSEN_TABLE_ROWS },
		.tree_rows = TREE_ROWS,
		.caller_depth = CALLER_DEPTH,
		.min_percent = TREE_MIN_PERCENT,
	};
	return command_line_count("--limit", options->limit, &plan->request.table_rows, error) &&
	       command_line_count("--limit", options->limit, &plan->tree_rows, error) &&
	       command_line_count("--depth", options->depth, &plan->caller_depth, error) &&
	       command_line_count("--depth", options->depth, &plan->callee_depth, error) &&
	       command_line_percent(options->min_percent, &plan->min_percent, error) &&
	       reading_parse_sort(options->sort, &plan->request.by_total, error) &&
	       command_line_terminal(options->color, &plan->terminal, error);
}

static bool add_outline(GPtrArray *outlines, const struct profile *profile, const struct plan *plan,
			bool callers, const char *function, GError **error)
{
	struct outline_request request = {
		.callers = callers,
		.function = function,
		.max_rows = plan->tree_rows,
		.max_depth = callers ? plan->caller_depth : plan->callee_depth,
		.min_percent = plan->min_percent,
	};
	struct outline *outline = outline_new(profile, request, error);

	if (outline)
		g_ptr_array_add(outlines, outline);
	return outline != NULL;
}

static bool add_outlines(GPtrArray *outlines, const struct profile *profile,
			 const struct report_options *options, const struct plan *plan,
			 GError **error)
{
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin("building trees");

	for (char **pattern = options->callers; pattern && *pattern; pattern++)
		if (!add_outline(outlines, profile, plan, true, *pattern, error))
			return false;
	for (char **pattern = options->callees; pattern && *pattern; pattern++)
		if (!add_outline(outlines, profile, plan, false, *pattern, error))
			return false;
	return (!options->bottom_up || add_outline(outlines, profile, plan, true, NULL, error)) &&
	       (!options->top_down || add_outline(outlines, profile, plan, false, NULL, error));
}

bool command_report(char **arguments, GError **error)
{
	g_auto(reading) reading = { 0 };
	g_auto(report_options) options = { 0 };
	g_autoptr(GPtrArray) outlines =
		g_ptr_array_new_with_free_func((GDestroyNotify)outline_free);
	struct plan plan;

	if (!parse_arguments(&reading, &options, arguments, error))
		return false;
	if (!make_plan(&options, &plan, error) || !reading_load(&reading, error))
		return false;

	const struct profile *profile = reading.profile;

	plan.request.has_metric = reading.has_metric;
	plan.request.outlines = outlines;
	if (!sections_require(profile, &plan.request, error) ||
	    !add_outlines(outlines, profile, &options, &plan, error))
		return false;
	if (options.json) {
		json_report_write(stdout, profile, plan.request.table_rows, plan.request.by_total,
				  outlines);
		return true;
	}

	g_auto(page) page = page_new(plan.terminal);

	page.whole_names = options.wide;
	sections_put(&page, profile, &plan.request);
	fputs(page.text->str, stdout);
	return true;
}
