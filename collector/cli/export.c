/* prof export: converts a capture for other tools. */
#include <unistd.h>

#include "collector/analysis/coverage.h"
#include "collector/base/progress.h"
#include "collector/cli/commands.h"
#include "collector/cli/reading.h"
#include "collector/cli/streams.h"
#include "collector/report/formats.h"
#include "collector/report/moments.h"

static const char examples[] =
	"  prof export --format folded app.prof | flamegraph.pl > allocs.svg\n"
	"  prof export --format folded --metric cpu app.prof | flamegraph.pl > cpu.svg\n"
	"  prof export --format folded --metric peak-bytes -o peak.folded app.prof\n"
	"  prof export --format folded --process-frames --from 2s make.prof\n";

static char *describe_formats(void)
{
	GString *text = g_string_new("Converts a capture for other tools. Formats:");

	for (const struct export_format *format = export_formats; format->name; format++)
		g_string_append_printf(text, "\n  %-8s %s", format->name, format->help);
	return g_string_free(text, FALSE);
}

/* The formats have no place for these. */
static void note_limits(const struct profile *profile)
{
	const struct filter *filter = &profile->query->filter;
	g_autofree char *why_incomplete = coverage_why_incomplete(profile->capture);
	enum metric metric = profile->query->metric;
	g_autofree char *exported = moment_with_name(profile, metric);

	if (why_incomplete)
		streams_note("warning: the capture is incomplete: %s", why_incomplete);
	if (profile_extent(profile, metric) == MEASURED_PARTLY)
		streams_note(
			"warning: the %s of some processes is missing; `prof report --coverage` says why",
			metrics[metric].source == METRIC_SOURCE_LOCKS ? "time waiting for locks" :
			metric_is_sampled(metric)		      ? "CPU time" :
									"heap");
	if (!profile->total.of[metric])
		streams_note("warning: the export is empty, as no stack has any %s", exported);
	else if (metrics[metric].source == METRIC_SOURCE_HEAP &&
		 (filter_has_window(filter) || filter->at.given))
		streams_note("exported %s, going by whole time slices", exported);
}

static void write_export(FILE *out, const struct export_format *format,
			 const struct profile *profile, const struct export_options *options)
{
	G_GNUC_UNUSED g_autoptr(progress) progress =
		isatty(fileno(out)) ? NULL : progress_begin("exporting");

	format->write(out, profile, options);
}

bool command_export(char **arguments, GError **error)
{
	g_auto(reading) reading = { 0 };
	g_autofree char *format_name = NULL, *path = NULL, *summary = describe_formats();
	gboolean process_frames = FALSE, thread_frames = FALSE;
	const GOptionEntry entries[] = {
		OPTION_TEXT("format", 'f', &format_name, "FORMAT", "the format to write"),
		OPTION_TEXT("output", 'o', &path, "FILE",
			    "where to write (default: standard output)"),
		OPTION_FLAG("process-frames", 0, &process_frames,
			    "start each stack with its process"),
		OPTION_FLAG("thread-frames", 0, &thread_frames, "start each stack with its thread"),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof export", summary, entries, examples };

	if (!reading_parse(&reading, &syntax, arguments, error))
		return false;
	if (reading.showed_help)
		return true;

	const struct export_format *format = export_format_find(format_name, error);

	if (!format || !reading_load(&reading, error) ||
	    !profile_require(reading.profile, reading.query.metric, error))
		return false;

	FILE *out = path && !g_str_equal(path, "-") ? streams_create(path, reading.path, error) :
						      stdout;

	if (!out)
		return false;
	note_limits(reading.profile);
	write_export(out, format, reading.profile,
		     &(struct export_options){ process_frames, thread_frames });
	return out == stdout || streams_close(out, path, error);
}
