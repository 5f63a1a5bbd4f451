/* prof export: converts a capture for other tools. */
#include <unistd.h>

#include "collector/analysis/coverage.h"
#include "collector/analysis/estimate.h"
#include "collector/base/error.h"
#include "collector/base/gzip.h"
#include "collector/base/progress.h"
#include "collector/cli/commands.h"
#include "collector/cli/reading.h"
#include "collector/cli/streams.h"
#include "collector/export/formats.h"
#include "collector/report/moments.h"

static const char examples[] =
	"  prof export --metric cpu -o cpu.svg app.prof\n"
	"  prof export -o app.pb.gz app.prof && go tool pprof -top app.pb.gz\n"
	"  prof export -o app.trace.json --from 2s app.prof\n"
	"  prof export --format dot --metric peak-bytes app.prof | dot -Tpdf > peak.pdf\n"
	"  prof export --format folded --process-frames make.prof | flamegraph.pl > allocs.svg\n";

static char *describe_formats(void)
{
	GString *text = g_string_new("Converts a capture for other tools. Formats:");

	for (const struct export_format *format = export_formats; format->name; format++)
		g_string_append_printf(text, "\n  %-10s %s (%s)", format->name, format->help,
				       format->endings);
	return g_string_free(text, FALSE);
}

/* Not every format has a place for these. */
static void note_limits(const struct profile *profile)
{
	const struct filter *filter = &profile->query->filter;
	g_autofree char *why_incomplete = coverage_why_incomplete(profile->capture);
	enum metric metric = profile->query->metric;
	g_autofree char *exported = moment_with_name(profile, metric);

	if (why_incomplete)
		streams_note("warning: the capture is incomplete: %s", why_incomplete);
	if (profile->paused.count)
		streams_note("recording was paused for %s, which the figures leave out",
			     units_time(profile->paused.ns).text);
	if (!profile_has(profile, metric))
		return;
	if (metric == METRIC_RESIDENT_BYTES && profile->resident.misses_peak)
		streams_note("warning: pages were scanned only at less than half of the peak RSS");
	else if (profile_extent(profile, metric) == MEASURED_PARTLY)
		streams_note(
			"warning: the %s of some processes is missing; `prof report --coverage` says why",
			metrics[metric].source == METRIC_SOURCE_LOCKS ? "time waiting for locks" :
			metrics[metric].source == METRIC_SOURCE_LEAKS ? "search for leaks" :
			metric_is_sampled(metric)		      ? "CPU time" :
									"heap");
	if (estimate_concerns(profile, metric))
		streams_note("the heap was sampled, so its figures are estimates");
	if (profile->query->all_metrics)
		return;
	if (!profile->total.of[metric])
		streams_note("warning: the export is empty, as no stack has any %s", exported);
	else if (metrics[metric].source == METRIC_SOURCE_HEAP &&
		 (filter_has_window(filter) || filter->at.given))
		streams_note("exported %s%s", exported,
			     selection_is_exact(profile->selection) && !filter->at.given ?
				     "" :
				     ", going by whole time slices");
}

static void write_export(FILE *out, bool gzipped, const struct export_job *job)
{
	static char buffer[1 << 16]; /* the stream outlives this call */
	G_GNUC_UNUSED g_autoptr(progress) progress =
		isatty(fileno(out)) ? NULL : progress_begin("exporting");
	FILE *stream = gzipped ? gzip_open(out) : out;

	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	job->format->write(stream, job);
	if (gzipped)
		fclose(stream);
}

static bool check_options(const struct export_format *format, struct export_options *options,
			  const char *min_percent, GError **error)
{
	const char *misplaced = min_percent && !format->min_percent  ? "--min-percent" :
				format->traits & EXPORT_OWNER_FRAMES ? NULL :
				options->process_frames		     ? "--process-frames" :
				options->thread_frames		     ? "--thread-frames" :
								       NULL;

	if (options->embeds_source && !(format->traits & EXPORT_PAGE))
		misplaced = "--source";
	if (misplaced)
		return error_set(error, "%s does not apply to the format %s; leave it out",
				 misplaced, format->name);
	options->min_percent = format->min_percent;
	return command_line_percent(min_percent, &options->min_percent, error);
}

static bool load(struct reading *reading, const struct export_format *format, GError **error)
{
	reading->query.all_metrics = format->traits & EXPORT_ALL_METRICS;
	if (!reading_load(reading, error))
		return false;

	/* A format that holds them all does without any that the user has not named. */
	bool needs_metric =
		reading->has_metric || !(format->traits & (EXPORT_ALL_METRICS | EXPORT_PAGE));

	return !needs_metric || profile_require(reading->profile, reading->query.metric, error);
}

bool command_export(char **arguments, GError **error)
{
	g_auto(reading) reading = { 0 };
	g_autofree char *format_name = NULL, *output = NULL, *min_percent = NULL;
	g_autofree char *summary = describe_formats();
	gboolean process_frames = FALSE, thread_frames = FALSE, source = FALSE;
	const GOptionEntry entries[] = {
		OPTION_TEXT("format", 'f', &format_name, "FORMAT",
			    "the format to write (default: by the ending of FILE)"),
		OPTION_TEXT("output", 'o', &output, "FILE",
			    "where to write (default: standard output); *.gz is compressed"),
		OPTION_FLAG("process-frames", 0, &process_frames,
			    "start each stack with its process"),
		OPTION_FLAG("thread-frames", 0, &thread_frames, "start each stack with its thread"),
		OPTION_TEXT("min-percent", 0, &min_percent, "N",
			    "the smallest part that svg, dot and massif show"),
		OPTION_FLAG("source", 0, &source, "put the text of the source files in html"),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof export", summary, entries, examples };

	if (!reading_parse(&reading, &syntax, arguments, error))
		return false;

	const char *path = g_strcmp0(output, "-") == 0 ? NULL : output;
	const struct export_format *format = export_format_find(format_name, path, error);
	struct export_options options = { .process_frames = process_frames,
					  .thread_frames = thread_frames,
					  .embeds_source = source };

	if (!format || !check_options(format, &options, min_percent, error))
		return false;

	bool gzipped = export_is_gzipped(format, path);

	if (gzipped && !path && isatty(STDOUT_FILENO))
		return error_set(error,
				 "%s is a binary format; give -o FILE, or redirect the output",
				 format->name);
	if (!load(&reading, format, error))
		return false;

	g_auto(export_job) job = { format, reading.profile, .options = &options };

	if (!export_begin(&job, error))
		return false;

	FILE *out = path ? streams_create(path, error) : stdout;

	if (!out)
		return false;
	options.capture_path = reading.path;
	if (!(format->traits & EXPORT_PAGE))
		note_limits(reading.profile);
	write_export(out, gzipped, &job);
	return out == stdout || streams_close(out, path, error);
}
