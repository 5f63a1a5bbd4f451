#include "collector/cli/reading.h"

#include <sys/stat.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/progress.h"
#include "collector/cli/streams.h"

static void print_terms(void)
{
	printf("Metrics:\n");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		printf("  %-14s %s%s\n", metrics[metric].name, metrics[metric].help,
		       metrics[metric].on_request ? " (if recorded with --event)" : "");
	printf("\nA PATTERN is a function's name, with or without its scopes; * and ? are wildcards.\n\n");
}

static void print_terms_and_default(void)
{
	print_terms();
	printf("Without CAPTURE, the newest *.prof in this folder is read.\n\n");
}

static void parse_time(const char *text, struct optional_time *time)
{
	time->given = text != NULL;
	if (text && !units_parse_time(text, &time->ns))
		time->marker = g_strdup(text);
}

static bool choose_metric(struct reading *reading, const char *name, GError **error)
{
	struct query *query = &reading->query;

	reading->has_metric = name != NULL;
	query->metric = query->filter.at.given ? METRIC_LIVE_BYTES : METRIC_ALLOCS;
	query->cpu_may_stand_in = !name && !query->filter.at.given;
	if (name && !metric_parse(name, &query->metric, error))
		return false;
	if (query->filter.at.given && metrics[query->metric].moment != METRIC_AT_END)
		return error_set(
			error, "--at is for live-bytes and live-allocs; for %s use --from and --to",
			name);
	return true;
}

static char *newest_capture(void)
{
	g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
	char *newest = NULL;
	int64_t newest_ns = INT64_MIN;
	struct stat status;

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		if (!g_str_has_suffix(name, ".prof") || stat(name, &status) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;

		int64_t modified_ns = (int64_t)files_mtime_ns(&status);

		if (modified_ns > newest_ns) {
			newest_ns = modified_ns;
			g_free(newest);
			newest = g_strdup(name);
		}
	}
	return newest;
}

bool reading_parse(struct reading *reading, const struct command_syntax *syntax, char **arguments,
		   GError **error)
{
	struct filter *filter = &reading->query.filter;
	g_autofree char *metric = NULL, *from = NULL, *to = NULL, *at = NULL;
	g_auto(GStrv) paths = NULL, suppressions = NULL;
	gboolean idle = FALSE, no_idle = FALSE;
	const GOptionEntry shared[] = {
		OPTION_TEXT("metric", 'm', &metric, "METRIC", "what to count, from the list below"),
		OPTION_LIST("process", &filter->processes, "PID|TEXT",
			    "only this pid, program, or text in a command"),
		OPTION_LIST("thread", &filter->threads, "TID|NAME",
			    "only this thread; a name may have wildcards"),
		OPTION_LIST("focus", &filter->focus, "PATTERN", "only stacks with such a function"),
		OPTION_LIST("ignore", &filter->ignore, "PATTERN",
			    "only stacks without such a function"),
		OPTION_LIST("zone", &filter->zones, "NAME", "only what happened inside this zone"),
		OPTION_TEXT("pool", 0, &filter->pool, "NAME",
			    "this pool, in place of the heap of malloc"),
		OPTION_TEXT("from", 0, &from, "TIME",
			    "only from this time on, such as 1.5s, 200ms or a marker"),
		OPTION_TEXT("to", 0, &to, "TIME", "only up to this time"),
		OPTION_TEXT("at", 0, &at, "TIME", "what was live at this time"),
		OPTION_SUPPRESSIONS(&suppressions),
		OPTION_FLAG("idle", 0, &idle, "rank the waits of idle threads with the others"),
		OPTION_FLAG("no-idle", 0, &no_idle, "leave them out of totals and exports too"),
		OPTION_LIST(G_OPTION_REMAINING, &paths, reading->operands ?: "[CAPTURE]", NULL),
		G_OPTION_ENTRY_NULL,
	};
	struct shared_syntax common = { shared,
					reading->operands ? print_terms : print_terms_and_default };

	if (!command_line_parse(syntax, &common, arguments, error))
		return false;
	if (paths && paths[1] && !reading->operands)
		return error_set(error, "'%s' and '%s' were both given; name one capture", paths[0],
				 paths[1]);
	if (idle && no_idle)
		return error_set(error, "--idle and --no-idle were both given; choose one");
	if (suppressions && !(reading->query.suppressions = suppressions_read(suppressions, error)))
		return false;
	reading->query.idle = idle ? IDLE_RANKED : no_idle ? IDLE_DROPPED : IDLE_KEPT;
	reading->path = paths ? g_strdup(paths[0]) : NULL;
	reading->paths = g_steal_pointer(&paths);
	parse_time(from, &filter->from);
	parse_time(to, &filter->to);
	parse_time(at, &filter->at);
	return choose_metric(reading, metric, error);
}

bool reading_parse_sort(const char *text, bool *by_total, GError **error)
{
	*by_total = g_strcmp0(text, "total") == 0;
	return !text || *by_total || g_str_equal(text, "self") ||
	       error_set(error,
			 "--sort takes self or total, not '%s'; --metric chooses what is counted",
			 text);
}

static bool compute_profile(struct reading *reading, GError **error)
{
	g_autofree char *activity = g_strconcat("reading ", reading->path, NULL);
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin(activity);

	reading->capture = capture_open(reading->path, error);
	if (reading->capture)
		reading->profile = profile_new(reading->capture, &reading->query, error);
	return reading->profile != NULL;
}

bool reading_load(struct reading *reading, GError **error)
{
	if (!reading->path) {
		reading->path = newest_capture();
		if (!reading->path)
			return error_set(
				error,
				"no capture was named, and this folder has no *.prof; make one with `prof-run COMMAND`");
		streams_note("reading %s, the newest capture here", reading->path);
	}
	if (!compute_profile(reading, error))
		return false;

	reading->query.metric = reading->profile->query->metric;

	const GPtrArray *warnings = reading->profile->selection->warnings;

	for (guint i = 0; i < warnings->len; i++)
		streams_note("warning: %s", (const char *)warnings->pdata[i]);
	return true;
}

void reading_clear(struct reading *reading)
{
	profile_free(reading->profile);
	g_clear_pointer(&reading->capture, capture_free);
	g_free(reading->path);
	g_strfreev(reading->paths);
	g_strfreev(reading->query.filter.processes);
	g_strfreev(reading->query.filter.threads);
	g_strfreev(reading->query.filter.focus);
	g_strfreev(reading->query.filter.ignore);
	g_free(reading->query.filter.pool);
	g_strfreev(reading->query.filter.zones);
	g_free(reading->query.filter.from.marker);
	g_free(reading->query.filter.to.marker);
	g_free(reading->query.filter.at.marker);
	g_strfreev(reading->query.wrappers);
	suppressions_free(reading->query.suppressions);
}
