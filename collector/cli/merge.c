/* prof merge: joins captures into one. */
#include "collector/capture/merge.h"

#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/base/units.h"
#include "collector/capture/reader.h"
#include "collector/capture/replacement.h"
#include "collector/cli/command_line.h"
#include "collector/cli/commands.h"
#include "collector/cli/streams.h"

static const char about[] =
	"Joins captures into one, end to end in time. Totals add up, and each run keeps its\n"
	"processes and its tests.";

static const char examples[] = "  prof merge -o all.prof shard-1.prof shard-2.prof\n"
			       "  prof merge -o all.prof captures/*.prof\n";

static bool add_captures(struct capture_writer *writer, char **paths, GError **error)
{
	g_autoptr(progress) progress = progress_begin("merging");
	g_autoptr(merge) merge = merge_new(writer);

	for (guint i = 0, count = g_strv_length(paths); i < count; i++) {
		progress_update(progress, i, count);
		if (!merge_add(merge, paths[i], error))
			return false;
	}
	merge_finish(merge);
	return true;
}

static bool cannot_write(const char *path, GError **error)
{
	g_prefix_error(error, "cannot write %s: ", path);
	return false;
}

/* The output may replace an input or an earlier result, but not a run that it leaves out. */
static bool may_replace(const char *output, char **paths, GError **error)
{
	g_autofree char *target = realpath(output, NULL);

	for (char **path = paths; target && *path; path++) {
		g_autofree char *input = realpath(*path, NULL);

		if (g_strcmp0(input, target) == 0)
			return true;
	}
	if (streams_spare(output, NULL))
		return true;

	g_autoptr(capture) old = capture_open(output, NULL);

	return !old || old->part_count > 1 || streams_spare(output, error);
}

static bool write_merged(const char *output, char **paths, GError **error)
{
	g_auto(replacement) replacement = { 0 };

	if (!replacement_begin(&replacement, output, error))
		return cannot_write(output, error);

	g_autoptr(capture_writer) writer = capture_writer_new(replacement.fd);

	return add_captures(writer, paths, error) &&
	       ((capture_writer_flush(writer, error) && replacement_commit(&replacement, error)) ||
		cannot_write(output, error));
}

bool command_merge(char **arguments, GError **error)
{
	g_autofree char *output = NULL;
	g_auto(GStrv) paths = NULL;
	const GOptionEntry entries[] = {
		OPTION_TEXT("output", 'o', &output, "FILE", "the capture to write"),
		OPTION_LIST(G_OPTION_REMAINING, &paths, "CAPTURE...", NULL),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof merge", about, entries, examples };

	if (!command_line_parse(&syntax, NULL, arguments, error))
		return false;
	if (!output || !paths)
		return error_set(error, "%s; use `prof merge -o OUT CAPTURE...`",
				 output ? "no capture was named" : "no output was named");
	if (!may_replace(output, paths, error) || !write_merged(output, paths, error))
		return false;
	streams_note("merged %s into %s",
		     units_counted(g_strv_length(paths), "capture", "captures").text, output);
	return true;
}
