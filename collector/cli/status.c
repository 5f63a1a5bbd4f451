/* prof status: says what is being recorded. */
#include <stdio.h>

#include "collector/base/units.h"
#include "collector/capture/reader.h"
#include "collector/cli/collector_status.h"
#include "collector/cli/commands.h"
#include "collector/report/json_writer.h"
#include "collector/report/labels.h"

enum { PID_WIDTH = 8, FIGURE_WIDTH = 11, STATUS_SCHEMA = 1 };

static const char examples[] = "  prof status --socket /tmp/prof.sock\n"
			       "  prof status --pid 812\n"
			       "  prof status --json | jq -r '.trees[].capture'\n";

static void put_figure(struct page *page, enum unit unit, int64_t value)
{
	page_right(page, STYLE_PLAIN, FIGURE_WIDTH,
		   value < 0 ? "-" : units_format(unit, value).text);
}

static void put_live_heap(struct page *page, const struct tree_figures *figures)
{
	if (figures->is_estimate <= 0 || figures->live_bytes < 0)
		return put_figure(page, UNIT_BYTES, figures->live_bytes);

	g_autofree char *text = g_strconcat("~", units_bytes(figures->live_bytes).text, NULL);

	page_right(page, STYLE_PLAIN, FIGURE_WIDTH, text);
}

static void put_tree(struct page *page, const struct board_entry *tree)
{
	g_autofree char *pid = g_strdup_printf("%u", tree->pid);

	page_right(page, STYLE_PLAIN, PID_WIDTH, pid);
	put_figure(page, UNIT_NANOSECONDS, tree->age_ns);
	put_figure(page, UNIT_COUNT, tree->figures.processes);
	put_live_heap(page, &tree->figures);
	put_figure(page, UNIT_BYTES, tree->file_bytes);
	page_put(page, STYLE_PLAIN, "  ");

	g_autofree char *command =
		label_command(tree->command, page_room(page), page->terminal.utf8);

	page_put(page, STYLE_BOLD, command);
	page_end_line(page);
	page_pad(page, PID_WIDTH + 2);
	page_put(page, STYLE_PLACE, tree->path);
	if (tree->is_stream)
		page_put(page, STYLE_PLAIN, ", streamed");
	if (tree->figures.is_paused > 0)
		page_put(page, STYLE_WARNING, ", paused");
	if (*tree->label)
		page_printf(page, STYLE_PLAIN, ", label \"%s\"", tree->label);
	if (tree->figures.lost_events > 0)
		page_printf(page, STYLE_WARNING, ", %s lost",
			    units_counted(tree->figures.lost_events, "event", "events").text);
	page_end_line(page);
}

static void print_text(const struct collector_status *status, struct terminal terminal)
{
	static const char *const titles[] = { "AGE", "PROCESSES", "LIVE HEAP", "CAPTURE" };
	g_auto(page) page = page_new(terminal);

	if (*status->folder)
		page_printf(&page, STYLE_PLAIN, "profd %u, up %s, has saved %s in %s", status->pid,
			    units_time(status->age_ns).text,
			    units_counted((int64_t)status->saved, "capture", "captures").text,
			    status->folder);
	else
		page_printf(&page, STYLE_PLAIN, "A private collector, pid %u", status->pid);
	page_end_line(&page);
	if (!status->trees->len)
		page_put(&page, STYLE_PLAIN, "Nothing is being recorded.");
	else {
		page_right(&page, STYLE_HEADING, PID_WIDTH, "PID");
		for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
			page_right(&page, STYLE_HEADING, FIGURE_WIDTH, titles[i]);
		page_put(&page, STYLE_HEADING, "  COMMAND");
	}
	page_end_line(&page);
	for (guint i = 0; i < status->trees->len; i++)
		put_tree(&page, &g_array_index(status->trees, struct board_entry, i));
	fputs(page.text->str, stdout);
}

static void write_figure(yajl_gen json, const char *key, int64_t value)
{
	json_optional(json, key, value >= 0, value);
}

static void write_flag(yajl_gen json, const char *key, int64_t value)
{
	if (value < 0)
		json_null(json, key);
	else
		json_bool(json, key, value);
}

static void write_tree(yajl_gen json, const struct board_entry *tree)
{
	g_auto(GStrv) command = capture_command_split(tree->command);

	json_open_object(json, NULL);
	json_integer(json, "pid", tree->pid);
	json_integer(json, "uid", tree->uid);
	json_open_array(json, "command");
	for (char **word = command; *word; word++)
		json_string(json, NULL, *word);
	json_close_array(json);
	json_string(json, "label", *tree->label ? tree->label : NULL);
	json_string(json, "transport", tree->is_stream ? "stream" : "shm");
	json_integer(json, "age_ns", tree->age_ns);
	json_string(json, "capture", tree->path);
	write_figure(json, "capture_bytes", tree->file_bytes);
	write_figure(json, "processes", tree->figures.processes);
	write_figure(json, "live_bytes", tree->figures.live_bytes);
	write_figure(json, "lost_events", tree->figures.lost_events);
	write_flag(json, "paused", tree->figures.is_paused);
	write_flag(json, "estimated", tree->figures.is_estimate);
	json_close_object(json);
}

static void print_json(const struct collector_status *status)
{
	yajl_gen json = json_writer_new(stdout);

	json_open_object(json, NULL);
	json_integer(json, "schema", STATUS_SCHEMA);
	json_integer(json, "pid", status->pid);
	json_integer(json, "age_ns", status->age_ns);
	json_string(json, "folder", *status->folder ? status->folder : NULL);
	json_integer(json, "saved", (int64_t)status->saved);
	json_open_array(json, "trees");
	for (guint i = 0; i < status->trees->len; i++)
		write_tree(json, &g_array_index(status->trees, struct board_entry, i));
	json_close_array(json);
	json_close_object(json);
	yajl_gen_free(json);
}

bool command_status(char **arguments, GError **error)
{
	g_auto(control_target) target = { 0 };
	g_auto(collector_status) status = { 0 };
	g_autofree char *color = NULL, *tree = NULL;
	gboolean wants_json = FALSE;
	struct terminal terminal;
	const GOptionEntry entries[] = {
		OPTION_FLAG("json", 0, &wants_json, "print one JSON object"),
		OPTION_COLOR(&color),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = {
		"prof status", "Says what a profd is recording, or where one process is recorded.",
		entries, examples
	};

	if (!control_target_parse(&target, CONTROL_TREE_OR_DAEMON, &syntax, arguments, error))
		return false;
	if (!command_line_terminal(color, &terminal, error) ||
	    !(tree = collector_status_identify(&target, error)) ||
	    !collector_status_fetch(&status, &target, tree, error))
		return false;
	if (wants_json)
		print_json(&status);
	else
		print_text(&status, terminal);
	return true;
}
