#include "collector/export/formats.h"

#include "collector/analysis/bulk.h"
#include "collector/analysis/timeline.h"
#include "collector/base/error.h"
#include "collector/export/writers.h"
#include "collector/viewer/html.h"

#define GZIP_ENDING ".gz"

static bool check_any_metric(const struct profile *profile, GError **error)
{
	return metric_list_of(profile).count ||
	       profile_require(profile, profile->query->metric, error);
}

/* speedscope takes a file without a profile for a damaged one. */
static bool speedscope_check(const struct profile *profile, GError **error)
{
	return timeline_kinds(profile->capture) & 1U << ITEM_ZONE ||
	       check_any_metric(profile, error);
}

static void page_write(FILE *out, const struct export_job *job)
{
	html_write(out, (struct html_subject){ job->profile, job->options->capture_path },
		   &(struct html_options){ .embeds_source = job->options->embeds_source });
}

const struct export_format export_formats[] = {
	{ .name = "folded",
	  .help = "one line for each stack, for flamegraph.pl",
	  .endings = ".folded .collapsed",
	  .traits = EXPORT_OWNER_FRAMES,
	  .find_stacks = stacks_new,
	  .key = TREE_BY_NAME,
	  .weigh = folded_weigh,
	  .write = folded_write },
	{ .name = "pprof",
	  .help = "every metric by stack and line, for go tool pprof",
	  .endings = ".pb .pprof",
	  .traits = EXPORT_ALL_METRICS | EXPORT_GZIPPED,
	  .check = check_any_metric,
	  .weigh = pprof_weigh,
	  .write = pprof_write },
	{ .name = "firefox",
	  .help = "every metric and the timeline, for the Firefox Profiler",
	  .endings = ".firefox.json",
	  .traits = EXPORT_ALL_METRICS,
	  .find_stacks = stacks_new,
	  .key = TREE_BY_PLACE,
	  .write = firefox_write },
	{ .name = "chrome",
	  .help = "the timeline, for Perfetto and DevTools",
	  .endings = ".chrome.json .trace.json",
	  .traits = EXPORT_ALL_METRICS,
	  .check = chrome_check,
	  .find_stacks = chrome_find_stacks,
	  .key = TREE_BY_FUNCTION,
	  .weigh = chrome_weigh,
	  .write = chrome_write },
	{ .name = "speedscope",
	  .help = "every metric, samples in time and zones",
	  .endings = ".speedscope.json",
	  .traits = EXPORT_ALL_METRICS | EXPORT_OWNER_FRAMES,
	  .check = speedscope_check,
	  .find_stacks = stacks_new,
	  .key = TREE_BY_FUNCTION,
	  .weigh = speedscope_weigh,
	  .write = speedscope_write },
	{ .name = "callgrind",
	  .help = "every metric by line and call, for KCachegrind",
	  .endings = ".callgrind callgrind.out",
	  .traits = EXPORT_ALL_METRICS,
	  .check = check_any_metric,
	  .find_stacks = stacks_new,
	  .key = TREE_BY_LINE,
	  .write = callgrind_write },
	{ .name = "massif",
	  .help = "the heap over time, for ms_print",
	  .endings = ".massif massif.out",
	  .traits = EXPORT_ALL_METRICS,
	  .min_percent = 1,
	  .check = massif_check,
	  .find_stacks = stacks_new_of_heap,
	  .key = TREE_BY_LINE,
	  .write = massif_write },
	{ .name = "dot",
	  .help = "a call graph, for Graphviz",
	  .endings = ".dot .gv",
	  .min_percent = 0.5,
	  .find_stacks = stacks_new,
	  .key = TREE_BY_FUNCTION,
	  .write = dot_write },
	{ .name = "svg",
	  .help = "a flame graph with zoom and search, for a browser",
	  .endings = ".svg",
	  .traits = EXPORT_OWNER_FRAMES,
	  .min_percent = 0.02,
	  .find_stacks = stacks_new,
	  .key = TREE_BY_NAME,
	  .weigh = svg_weigh,
	  .write = svg_write },
	{ .name = "html",
	  .help = "the page of `prof view`, for a browser",
	  .endings = ".html .htm",
	  .traits = EXPORT_PAGE,
	  .write = page_write },
	{ .name = NULL },
};

/* The length of the format's longest ending that `name` has, or 0. */
static size_t ending_length(const struct export_format *format, const char *name)
{
	g_auto(GStrv) endings = g_strsplit(format->endings, " ", -1);
	size_t longest = 0;

	for (char **ending = endings; *ending; ending++)
		if (g_str_has_suffix(name, *ending))
			longest = MAX(longest, strlen(*ending));
	return longest;
}

static const struct export_format *implied_by(const char *path)
{
	g_autofree char *name = g_ascii_strdown(path, -1);
	const struct export_format *best = NULL;

	if (g_str_has_suffix(name, GZIP_ENDING))
		name[strlen(name) - strlen(GZIP_ENDING)] = '\0';

	/* valgrind's names end in a pid. */
	char *dot = strrchr(name, '.');

	if (dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
		*dot = '\0';
	for (const struct export_format *format = export_formats; format->name; format++)
		if (ending_length(format, name) > (best ? ending_length(best, name) : 0))
			best = format;
	return best;
}

const struct export_format *export_format_find(const char *name, const char *path, GError **error)
{
	const struct export_format *implied = path && !name ? implied_by(path) : NULL;
	g_autoptr(GString) known = g_string_new(NULL);

	for (const struct export_format *format = export_formats; format->name; format++) {
		if (format == implied || g_strcmp0(name, format->name) == 0)
			return format;
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", format->name);
	}
	if (name)
		error_set(error, "there is no format '%s'; --format takes: %s", name, known->str);
	else if (path)
		error_set(error, "no format was given, and '%s' implies none; --format takes: %s",
			  path, known->str);
	else
		error_set(error, "no format was given; --format takes: %s", known->str);
	return NULL;
}

bool export_begin(struct export_job *job, GError **error)
{
	const struct export_format *format = job->format;

	if (format->check && !format->check(job->profile, error))
		return false;
	if (format->find_stacks)
		job->stacks = format->find_stacks(job->profile, format->key);
	return !format->weigh ||
	       bulk_check(
		       format->weigh(job), job->profile->capture->file_size,
		       "select less with a filter, or choose firefox, callgrind or html, which repeat neither",
		       error);
}

void export_job_clear(struct export_job *job)
{
	g_clear_pointer(&job->stacks, stacks_free);
}

bool export_is_gzipped(const struct export_format *format, const char *path)
{
	g_autofree char *name = g_ascii_strdown(path ?: "", -1);

	return (format->traits & EXPORT_GZIPPED) || g_str_has_suffix(name, GZIP_ENDING);
}
