/* prof annotate: shows a function's source lines or instructions, each with its cost. */
#include "collector/base/error.h"
#include "collector/base/progress.h"
#include "collector/cli/commands.h"
#include "collector/cli/reading.h"
#include "collector/report/annotation_candidates.h"
#include "collector/report/annotation_json.h"
#include "collector/report/annotation_text.h"

static const char about[] =
	"Shows a function's source lines or instructions, each with its own cost and that of its\n"
	"calls. Here the metric is cpu unless it was not measured. FUNCTION is a PATTERN; if it\n"
	"fits several functions, or is left out, they are listed to pick from.";

static const char examples[] =
	"  prof annotate app.prof parse_line\n"
	"  prof annotate --asm app.prof 'Matrix::operator*'\n"
	"  prof annotate --metric alloc-bytes --all app.prof load_config\n"
	"  prof annotate --pick 2 app.prof push_back\n"
	"  prof annotate --source-dir ~/src/app --binary-dir build ci.prof main\n";

struct annotate_options {
	gboolean assembly, intel, all, json, wide;
	char **source_folders, **binary_folders, **operands;
	char *pick, *module, *color;
};

typedef struct annotate_options annotate_options;

static void annotate_options_clear(struct annotate_options *options)
{
	g_strfreev(options->source_folders);
	g_strfreev(options->binary_folders);
	g_strfreev(options->operands);
	g_free(options->pick);
	g_free(options->module);
	g_free(options->color);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(annotate_options, annotate_options_clear)

static bool parse_arguments(struct reading *reading, struct annotate_options *options,
			    char **arguments, GError **error)
{
	const GOptionEntry entries[] = {
		OPTION_FLAG("asm", 0, &options->assembly,
			    "show instructions, among their source lines"),
		OPTION_FLAG("intel", 0, &options->intel, "the same in Intel's syntax"),
		OPTION_FLAG("all", 'a', &options->all,
			    "show all of a long function, not its hot regions"),
		OPTION_TEXT("pick", 0, &options->pick, "N",
			    "take this one of the functions listed"),
		OPTION_TEXT("module", 0, &options->module, "TEXT",
			    "only in a module with this in its path, or this build id"),
		OPTION_LIST("source-dir", &options->source_folders, "DIR",
			    "look for sources here too"),
		OPTION_LIST("binary-dir", &options->binary_folders, "DIR",
			    "look for binaries and debug files here too"),
		OPTION_FLAG("json", 0, &options->json, "print one JSON object"),
		OPTION_FLAG("wide", 'w', &options->wide, "whole lines and names, however long"),
		OPTION_COLOR(&options->color),
		OPTION_LIST(G_OPTION_REMAINING, &options->operands, "[CAPTURE] [FUNCTION]", NULL),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof annotate", about, entries, examples };

	return reading_parse(reading, &syntax, arguments, error);
}

/* A program is often named like one of its functions, so being a file does not make a capture. */
static bool looks_like_capture(const char *operand)
{
	g_autoptr(capture) capture = NULL;

	if (g_str_has_suffix(operand, ".prof"))
		return true;
	if (g_file_test(operand, G_FILE_TEST_IS_REGULAR))
		capture = capture_open(operand, NULL);
	return capture != NULL;
}

static bool split_operands(struct reading *reading, char **operands, const char **pattern,
			   GError **error)
{
	guint count = operands ? g_strv_length(operands) : 0;
	bool has_capture = count == 2 || (count == 1 && looks_like_capture(operands[0]));

	if (count > 2)
		return error_set(
			error,
			"name one capture and one function; a name with spaces needs quotes");
	if (count == 2 && !looks_like_capture(operands[0]) &&
	    g_str_has_suffix(operands[1], ".prof"))
		return error_set(error, "the capture comes first, as in `prof annotate %s %s`",
				 operands[1], operands[0]);
	reading->path = has_capture ? g_strdup(operands[0]) : NULL;
	*pattern = count ? operands[has_capture] : NULL;
	return !*pattern || **pattern ||
	       error_set(error, "the function's name is empty; leave it out for a list");
}

static bool check_folders(char **folders, GError **error)
{
	for (; folders && *folders; folders++)
		if (!g_file_test(*folders, G_FILE_TEST_IS_DIR))
			return error_set(
				error,
				"--source-dir %s is not a folder; name one that holds the sources",
				*folders);
	return true;
}

/* The default is cpu, or else allocs: the other way round from the other commands. */
static bool load(struct reading *reading, GError **error)
{
	bool is_default = !reading->has_metric && !reading->query.filter.at.given;

	if (is_default)
		reading->query.metric = METRIC_CPU;
	if (!reading_load(reading, error))
		return false;
	if (is_default && !profile_has(reading->profile, METRIC_CPU) &&
	    profile_has(reading->profile, METRIC_ALLOCS)) {
		reading->query.metric = METRIC_ALLOCS;
		profile_free(reading->profile);
		reading->profile = profile_new(reading->capture, &reading->query, error);
	}
	return reading->profile && profile_require(reading->profile, reading->query.metric, error);
}

static bool ask_for_choice(const char *pattern, const struct choice *choice, GError **error)
{
	if (!pattern)
		return error_set(error,
				 "no function was named; add one from the list, or --pick N");
	if (choice->is_guess)
		return error_set(
			error,
			"no function is named '%s'; add --pick N for one from the list, or give its name",
			pattern);
	return error_set(
		error,
		"'%s' fits %u functions; add --pick N for one from the list, or give its whole name or --module",
		pattern, choice->candidates->len);
}

/* Returns 0 unless the user has settled on one function. */
static uint32_t choose(struct page *page, const struct profile *profile, const char *pattern,
		       const struct annotate_options *options, GError **error)
{
	struct choice choice;
	guint64 pick = 1;

	if (!annotation_choose(profile, pattern, options->module, &choice, error))
		return 0;

	g_autoptr(GArray) candidates = choice.candidates;

	if (options->pick &&
	    !g_ascii_string_to_unsigned(options->pick, 10, 1, candidates->len, &pick, NULL))
		return error_set(error, "--pick takes a number from 1 to %u here, not '%s'",
				 candidates->len, options->pick);
	if (options->pick || (candidates->len == 1 && !choice.is_guess))
		return g_array_index(candidates, struct function_costs, pick - 1).function;
	if (options->json)
		annotation_write_candidates(stdout, profile, candidates);
	else
		annotation_put_candidates(page, profile, candidates, options->all);
	fputs(page->text->str, stdout);
	fflush(stdout);
	return ask_for_choice(pattern, &choice, error);
}

static struct annotation *annotate(const struct profile *profile,
				   const struct annotation_request *request, GError **error)
{
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin("reading the binary");

	return annotation_new(profile, request, error);
}

bool command_annotate(char **arguments, GError **error)
{
	g_auto(reading) reading = { 0 };
	g_auto(annotate_options) options = { 0 };
	struct terminal terminal;
	const char *pattern = NULL;

	if (!parse_arguments(&reading, &options, arguments, error))
		return false;
	if (!split_operands(&reading, options.operands, &pattern, error) ||
	    !command_line_terminal(options.color, &terminal, error) ||
	    !check_folders(options.source_folders, error))
		return false;
	symbols_init(false);

	g_autoptr(module_search) binaries =
		module_search_new(options.binary_folders, "--binary-dir", error);
	g_auto(page) page = page_new(terminal);

	page.whole_names = options.wide;
	if (!binaries || !load(&reading, error))
		return false;

	struct annotation_request request = {
		.function = choose(&page, reading.profile, pattern, &options, error),
		.binaries = binaries,
		.source_folders = options.source_folders,
		.wants_code = options.assembly || options.intel,
		.intel_syntax = options.intel,
	};
	g_autoptr(annotation) annotation =
		request.function ? annotate(reading.profile, &request, error) : NULL;

	if (!annotation)
		return false;
	if (options.json)
		annotation_write_json(stdout, annotation);
	else
		annotation_put(&page, annotation, options.all);
	fputs(page.text->str, stdout);
	return true;
}
