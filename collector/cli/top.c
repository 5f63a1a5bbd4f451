/* prof top: shows where running programs spend their time and memory. */
#include "collector/base/error.h"
#include "collector/base/units.h"
#include "collector/cli/commands.h"
#include "collector/cli/screen.h"
#include "collector/cli/streams.h"
#include "collector/cli/top_screen.h"
#include "collector/report/top_page.h"

#define INTERVAL_DEFAULT_NS UINT64_C(1000000000)
#define INTERVAL_MIN_NS UINT64_C(100000000)
#define INTERVAL_MAX_NS (3600 * INTERVAL_DEFAULT_NS)

enum { ROWS_DEFAULT = 20 };

static const char examples[] = "  prof top --pid 812\n"
			       "  prof top --socket /tmp/prof.sock --sort live-bytes\n"
			       "  prof top --pid 812 --count 1 --limit 5\n"
			       "  prof top --pid 812 --interval 10s >> top.log\n";

struct top_options {
	char *interval, *sort, *filter, *color;
	int count, rows;
	gboolean total, processes, unfolded, idle;
};

static bool read_sort(const char *name, enum live_metric *sort, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (*sort = 0; *sort < LIVE_METRICS; (*sort)++) {
		if (!name || !g_ascii_strcasecmp(name, live_columns[*sort].name))
			return true;
		g_string_append_printf(names, "%s%s", *sort ? ", " : "", live_columns[*sort].name);
	}
	return error_set(error, "--sort takes one of %s, not '%s'", names->str, name);
}

static bool read_interval(const char *text, uint64_t *ns, GError **error)
{
	*ns = INTERVAL_DEFAULT_NS;
	return !text ||
	       (units_parse_time(text, ns) && *ns >= INTERVAL_MIN_NS && *ns <= INTERVAL_MAX_NS) ||
	       error_set(error, "--interval takes a time from 100ms to 1h, not '%s'", text);
}

static bool print_frames(struct top_feed *feed, const struct live_query *query,
			 const struct top_options *options, struct terminal terminal,
			 GError **error)
{
	for (int printed = 0; !feed->has_ended;) {
		if (!feed->lacks_rates) {
			g_auto(page) page = page_new(terminal);
			struct live_table *table = live_table_new(feed->trees, query);

			top_put_frame(&page, &(struct top_frame){ feed->subject, feed->facts,
								  feed->problem, query, table, 0,
								  options->rows ?: G_MAXINT, -1 });
			live_table_free(table);
			printf("%s%s", printed ? "\n" : "", page.text->str);
			/* The caller reports a failure to write. */
			if (fflush(stdout) != 0 || ++printed == options->count)
				return true;
		}
		g_usleep((feed->lacks_rates ? INTERVAL_MIN_NS : feed->interval_ns) / 1000);
		if (!top_feed_refresh(feed, error))
			return false;
	}
	return true;
}

static bool watch(struct control_target *target, const struct top_options *options, GError **error)
{
	g_auto(top_feed) feed = { .target = target, .shows_progress = true };
	g_autoptr(GPtrArray) callees = g_ptr_array_new_with_free_func(g_free);
	struct live_query query = { .filter = options->filter ?: "",
				    .callees = callees,
				    .by_process = options->processes,
				    .with_callees = options->total,
				    .unfolded = options->unfolded,
				    .with_idle = options->idle };
	struct terminal terminal;

	if (options->count < 0 || options->rows < 0)
		return error_set(error, "--count and --limit take a number that is not negative");
	if (!read_sort(options->sort, &query.sort, error) ||
	    !read_interval(options->interval, &feed.interval_ns, error) ||
	    !command_line_terminal(options->color, &terminal, error) ||
	    !top_feed_refresh(&feed, error))
		return false;
	if (!feed.has_ended && !(!options->count && screen_is_available() ?
					 top_screen_run(&feed, &query, options->color, error) :
					 print_frames(&feed, &query, options, terminal, error)))
		return false;
	if (feed.has_ended)
		streams_note(target->pid ? "the recording has ended" : "profd has ended");
	return true;
}

bool command_top(char **arguments, GError **error)
{
	g_auto(control_target) target = { 0 };
	struct top_options options = { .rows = ROWS_DEFAULT };
	const GOptionEntry entries[] = {
		OPTION_TEXT("interval", 'd', &options.interval, "TIME",
			    "between refreshes (default: 1s)"),
		OPTION_TEXT("sort", 's', &options.sort, "COLUMN",
			    "cpu (the default), allocs, alloc-bytes, live-bytes or wait"),
		OPTION_TEXT("filter", 0, &options.filter, "TEXT", "list only the names with this"),
		OPTION_FLAG("total", 0, &options.total,
			    "give each function the costs of all that it calls"),
		OPTION_FLAG("processes", 0, &options.processes, "list processes, not functions"),
		OPTION_FLAG("keep-wrappers", 0, &options.unfolded,
			    "list wrappers, the C library and the kernel too"),
		OPTION_FLAG("idle", 0, &options.idle,
			    "count waits for work, input, threads and children"),
		{ "count", 0, 0, G_OPTION_ARG_INT, &options.count,
		  "print this many frames as plain text, and end", "N" },
		{ "limit", 'n', 0, G_OPTION_ARG_INT, &options.rows,
		  "rows in a frame of plain text (default: 20; 0 for all)", "N" },
		OPTION_COLOR(&options.color),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = {
		"prof top",
		"Shows the CPU time, allocations, live heap and waits of running programs, by function.\n"
		"On a terminal, ? lists its keys. Elsewhere it prints one frame after another.",
		entries, examples
	};
	bool is_done =
		control_target_parse(&target, CONTROL_TREE_OR_DAEMON, &syntax, arguments, error) &&
		watch(&target, &options, error);

	g_free(options.interval);
	g_free(options.sort);
	g_free(options.filter);
	g_free(options.color);
	return is_done;
}
