/* prof check: holds each test against a baseline and limits. */
#include <errno.h>

#include "collector/base/error.h"
#include "collector/base/text.h"
#include "collector/cli/commands.h"
#include "collector/cli/gating.h"
#include "collector/cli/streams.h"
#include "collector/report/verdict_outputs.h"

enum { EXIT_REGRESSION = 1, MAX_SPELLED_PATHS = 8 };

static const char about[] =
	"Fails if a test allocates more than its baseline allows, leaks, or breaks a limit, and names\n"
	"the line. Exits with 0 for a pass, 1 for a regression, and 2 if it cannot judge.";

static const char examples[] =
	"  prof check --baseline prof.baseline run.prof\n"
	"  prof check --baseline prof.baseline --junit prof.xml captures/\n"
	"  prof check --max peak-bytes=64M --max 'peak-bytes=1G,test=import *' run.prof\n"
	"  prof check --max allocs=0,function=mix_audio --max allocs=100,zone=frame run.prof\n";

int command_exit_status = EXIT_SUCCESS;

typedef struct check {
	struct gating gating;
	char *baseline_path, *junit_path, *markdown_path, *annotations, *root, *color;
	char **limit_texts;
	gboolean json, requires_all;
	struct terminal terminal;
	bool annotates;
	struct baseline *baseline;
	GPtrArray *limits;
	struct outcomes *outcomes;
} check;

static void check_clear(struct check *check)
{
	g_clear_pointer(&check->outcomes, outcomes_free);
	g_clear_pointer(&check->limits, g_ptr_array_unref);
	g_clear_pointer(&check->baseline, baseline_free);
	gating_clear(&check->gating);
	g_free(check->baseline_path);
	g_free(check->junit_path);
	g_free(check->markdown_path);
	g_free(check->annotations);
	g_free(check->root);
	g_free(check->color);
	g_strfreev(check->limit_texts);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(check, check_clear)

static bool is_stdout(const char *path)
{
	return g_strcmp0(path, "-") == 0;
}

static unsigned count_on_stdout(const struct check *check)
{
	return !!check->json + is_stdout(check->junit_path) + is_stdout(check->markdown_path);
}

static bool choose_outputs(struct check *check, GError **error)
{
	const char *when = check->annotations ?: "auto";

	if (count_on_stdout(check) > 1)
		return error_set(
			error,
			"only one of --json, --junit and --markdown can go to standard output");
	if (!g_strv_contains((const char *[]){ "auto", "always", "never", NULL }, when))
		return error_set(error, "--annotations takes auto, always or never, not '%s'",
				 when);
	check->annotates = g_str_equal(when, "always") ||
			   (g_str_equal(when, "auto") && !count_on_stdout(check) &&
			    g_strcmp0(g_getenv("GITHUB_ACTIONS"), "true") == 0);
	return gating_spare_capture("--junit", check->junit_path, error) &&
	       gating_spare_capture("--markdown", check->markdown_path, error) &&
	       command_line_terminal(check->color, &check->terminal, error);
}

static bool parse_arguments(struct check *check, char **arguments, GError **error)
{
	const GOptionEntry entries[] = {
		OPTION_TEXT("baseline", 'b', &check->baseline_path, "FILE",
			    "what `prof baseline` wrote"),
		OPTION_LIST("max", &check->limit_texts, "METRIC=N",
			    "a limit; add ,test=NAME or ,function=PATTERN or ,zone=NAME"),
		OPTION_FLAG("require-all", 0, &check->requires_all,
			    "exit with 2 if a test of the baseline did not run"),
		OPTION_FLAG("json", 0, &check->json, "print one JSON object"),
		OPTION_TEXT("junit", 0, &check->junit_path, "FILE", "also write JUnit XML"),
		OPTION_TEXT("markdown", 0, &check->markdown_path, "FILE", "also write Markdown"),
		OPTION_TEXT("annotations", 0, &check->annotations, "WHEN",
			    "for GitHub Actions: auto (the default), always or never"),
		OPTION_TEXT("root", 0, &check->root, "DIR",
			    "the checkout, which paths are relative to"),
		OPTION_COLOR(&check->color),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof check", about, entries, examples };

	return gating_parse(&check->gating, &syntax, arguments, error) &&
	       choose_outputs(check, error);
}

static bool read_rules(struct check *check, GError **error)
{
	struct gate_settings *settings = &check->gating.settings;

	check->limits = g_ptr_array_new_with_free_func((GDestroyNotify)limit_free);
	if (check->baseline_path &&
	    (!(check->baseline = baseline_read(check->baseline_path, error)) ||
	     !gate_settings_inherit(settings, &check->baseline->settings, error)))
		return false;
	if (!gate_settings_resolve(settings, error))
		return false;
	for (enum metric metric = 0; !check->baseline && metric < METRIC_COUNT; metric++)
		if (settings->is_asked[metric] && !metric_is_of_leaks(metric))
			return error_set(
				error,
				"--metric %s needs a --baseline; without one, use --max %s=N",
				metrics[metric].name, metrics[metric].name);
	for (char **text = check->limit_texts; text && *text; text++) {
		struct limit *limit = limit_parse(*text, settings, error);

		if (!limit)
			return false;
		g_ptr_array_add(check->limits, limit);
	}
	return true;
}

static bool read_tests(struct check *check, GError **error)
{
	const struct gate_settings *settings = &check->gating.settings;
	g_autoptr(GPtrArray) sinks = g_ptr_array_new();
	struct outcomes *outcomes = check->outcomes =
		outcomes_new(&settings->query, &settings->choice);

	g_ptr_array_add(sinks, outcomes);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		outcomes->wanted[metric] = gate_settings_want(settings, metric);
	for (guint i = 0; i < check->limits->len; i++) {
		const struct limit *limit = check->limits->pdata[i];

		if (limit->outcomes)
			g_ptr_array_add(sinks, limit->outcomes);
		else
			outcomes->wanted[limit->metric] = true;
	}
	if (!gating_read_captures(&check->gating, sinks, error))
		return false;
	if (check->baseline || check->limits->len)
		return true;
	/* Leaks are all that is left to gate, so they must have been measured. */
	check->gating.settings.is_asked[METRIC_LEAKED_ALLOCS] = true;
	return (outcomes->seeks_leaks && gate_settings_want(settings, METRIC_LEAKED_ALLOCS)) ||
	       error_set(
		       error,
		       "there is nothing to judge by; give --baseline FILE or --max METRIC=N, or record with --leaks=on");
}

/* The folder that the CI service names, or else the nearest with a .git, or else this one. */
static char *find_root(const char *given)
{
	const char *named = given ?: g_getenv("GITHUB_WORKSPACE") ?: g_getenv("CI_PROJECT_DIR");

	if (named && *named)
		return g_canonicalize_filename(named, NULL);

	g_autofree char *folder = g_get_current_dir();

	for (char *slash = strchr(folder, 0); slash && slash > folder;
	     slash = strrchr(folder, '/')) {
		*slash = 0;

		g_autofree char *mark = g_build_filename(folder, ".git", NULL);

		if (g_file_test(mark, G_FILE_TEST_EXISTS))
			return g_steal_pointer(&folder);
	}
	return g_get_current_dir();
}

static char *spell_refresh(const struct check *check)
{
	g_autofree char *output = text_shell_word(check->baseline_path);
	g_autofree char *options = gate_settings_spell(&check->gating.settings);
	char **paths = check->gating.paths;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "prof baseline -o %s%s", output, options);
	if (g_strv_length(paths) > MAX_SPELLED_PATHS)
		return g_string_free(g_string_append(text, " CAPTURE..."), FALSE);
	for (; *paths; paths++) {
		g_autofree char *word = text_shell_word(*paths);

		g_string_append_printf(text, " %s", word);
	}
	return g_string_free(text, FALSE);
}

static bool write_file(const char *path, void (*write)(FILE *, const struct verdict_view *),
		       const struct verdict_view *view, GError **error)
{
	if (!path)
		return true;
	if (!is_stdout(path) && !streams_spare(path, error))
		return false;

	/* Other commands of the same step may have written to GitHub's summary. */
	FILE *out =
		is_stdout(path) ?
			stdout :
			fopen(path, g_strcmp0(path, g_getenv("GITHUB_STEP_SUMMARY")) ? "we" : "ae");

	if (!out)
		return error_set(error, "cannot write %s: %s", path, g_strerror(errno));
	write(out, view);
	return out == stdout || streams_close(out, path, error);
}

static bool write_outputs(const struct check *check, const struct verdict *verdict, GError **error)
{
	g_autofree char *root = find_root(check->root);
	g_autofree char *refresh =
		check->baseline && verdict->tests->len ? spell_refresh(check) : NULL;
	g_autoptr(GHashTable) paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct verdict_view view = { verdict, check->baseline_path, refresh, root, paths };

	if (check->json)
		verdict_write_json(stdout, &view);
	else if (!count_on_stdout(check) && verdict->tests->len)
		verdict_write_text(stdout, &view, check->terminal);
	if (check->annotates)
		verdict_write_annotations(stdout, &view);
	fflush(stdout);
	return write_file(check->junit_path, verdict_write_junit, &view, error) &&
	       write_file(check->markdown_path, verdict_write_markdown, &view, error);
}

/* Names the first thing that stands in the way. */
static bool fail_if_unjudged(const struct verdict *verdict, GError **error)
{
	for (guint i = 0; i < verdict->rulings->len; i++) {
		const struct ruling *ruling = verdict->rulings->pdata[i];

		if (ruling->kind == RULING_UNJUDGED && ruling->test)
			return error_set(
				error,
				"cannot judge test \"%s\": %s; mend that, or leave it out with --exclude",
				ruling->test, ruling->why);
		if (ruling->kind == RULING_UNJUDGED)
			return error_set(error, "%s", ruling->why);
	}
	return true;
}

bool command_check(char **arguments, GError **error)
{
	g_auto(check) check = { 0 };
	g_autoptr(GError) obstacle = NULL;

	if (!parse_arguments(&check, arguments, error))
		return false;

	/* The files are written in any case, so that CI never shows those of an earlier pass. */
	g_autoptr(verdict) verdict =
		read_rules(&check, &obstacle) && read_tests(&check, &obstacle) ?
			verdict_new(&(struct verdict_request){
				&check.gating.settings, check.baseline, check.limits,
				check.outcomes, check.requires_all }) :
			verdict_of_failure(obstacle->message);

	if (verdict->counts[RULING_REGRESSION])
		command_exit_status = EXIT_REGRESSION;
	return write_outputs(&check, verdict, error) && fail_if_unjudged(verdict, error);
}
