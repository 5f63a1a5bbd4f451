/* prof baseline: writes what each test takes, for `prof check` to compare with. */
#include "collector/analysis/gate/baseline.h"

#include <errno.h>

#include "collector/analysis/gate/allowance.h"
#include "collector/base/error.h"
#include "collector/cli/commands.h"
#include "collector/cli/gating.h"
#include "collector/cli/streams.h"

enum { DEFAULT_SITES = 200, LOOSE_PERCENT = 10 };

static const char about[] =
	"Writes each test's allocations, peak and leaks to a text file, for `prof check`. Given several\n"
	"runs, it records how much each figure varies. The file keeps the options that choose tests and\n"
	"metrics, so a check need not repeat them.";

static const char examples[] =
	"  prof-run --leaks=on -o run.prof -- ctest -j4\n"
	"  prof baseline -o prof.baseline run.prof\n"
	"  prof baseline -o prof.baseline run1.prof run2.prof run3.prof\n"
	"  prof baseline -o prof.baseline --exclude 'fuzz*' --metric cpu captures/\n";

/* A regular file is replaced in one step, so a failure leaves the old baseline. */
static bool save(const char *path, const char *text, GError **error)
{
	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		FILE *out = streams_create(path, error);

		if (out)
			fputs(text, out);
		return out && streams_close(out, path, error);
	}
	if (!streams_spare(path, error))
		return false;

	g_autofree char *target = realpath(path, NULL);

	return g_file_set_contents(target ?: path, text, -1, NULL) ||
	       error_set(error, "cannot write %s: %s; give -o another path", path,
			 g_strerror(errno));
}

/* One line for all the tests that have the same flaw. */
struct flaw {
	const char *first;
	unsigned count;
};

static void count_flaw(struct flaw *flaw, const char *test, bool has_it)
{
	flaw->first = has_it && !flaw->count ? test : flaw->first;
	flaw->count += has_it;
}

static void warn_of(struct flaw flaw, const char *what)
{
	g_autofree char *others = g_strdup_printf(" and %s more", units_count(flaw.count - 1).text);

	if (flaw.count)
		streams_note("warning: test \"%s\"%s: %s", flaw.first, flaw.count > 1 ? others : "",
			     what);
}

static void warn_of_flaws(const struct baseline *baseline)
{
	struct flaw loose = { 0 }, leaking = { 0 }, killed = { 0 }, unscanned = { 0 };

	for (guint i = 0; i < baseline->tests->len; i++) {
		const struct baseline_test *test = baseline->tests->pdata[i];

		count_flaw(&loose, test->name,
			   allowance_spread_percent(test, METRIC_ALLOCS) > LOOSE_PERCENT);
		count_flaw(&leaking, test->name, test->high.of[METRIC_LEAKED_ALLOCS] > 0);
		count_flaw(&killed, test->name, test->signal);
		count_flaw(&unscanned, test->name, test->unscanned_count && !test->signal);
	}
	warn_of(loose,
		"allocs varies by over 10%, so the gate is loose; if different tests share the name, give each a --label");
	warn_of(leaking, "has leaks, which the baseline now accepts");
	warn_of(killed, "was killed by a signal, which the baseline now accepts");
	warn_of(unscanned, "was not wholly scanned for leaks; `prof report --leaks` says why");
}

bool command_baseline(char **arguments, GError **error)
{
	g_auto(gating) gating = { 0 };
	g_autofree char *path = NULL, *sites = NULL;
	guint64 site_limit = DEFAULT_SITES;
	const GOptionEntry entries[] = {
		OPTION_TEXT("output", 'o', &path, "FILE",
			    "where to write (default: standard output)"),
		OPTION_TEXT("sites", 0, &sites, "N",
			    "call sites to list for a test; 0 for all (default: 200)"),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof baseline", about, entries, examples };

	if (!gating_parse(&gating, &syntax, arguments, error))
		return false;
	if (sites && !g_ascii_string_to_unsigned(sites, 10, 0, G_MAXUINT, &site_limit, NULL))
		return error_set(error,
				 "--sites '%s' is not a count; give a whole number, or 0 for all",
				 sites);
	if (!gate_settings_resolve(&gating.settings, error) ||
	    !gating_spare_capture("-o", path, error))
		return false;

	g_autoptr(outcomes) outcomes =
		outcomes_new(&gating.settings.query, &gating.settings.choice);
	g_autoptr(GPtrArray) sinks = g_ptr_array_new();

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		outcomes->wanted[metric] = gate_settings_want(&gating.settings, metric);
	g_ptr_array_add(sinks, outcomes);
	if (!gating_read_captures(&gating, sinks, error))
		return false;

	g_autoptr(baseline) baseline =
		baseline_of_outcomes(outcomes->all, &gating.settings, (unsigned)site_limit, error);
	g_autofree char *text = baseline ? baseline_format(baseline) : NULL;
	bool is_to_file = path && !g_str_equal(path, "-");

	if (!text || (is_to_file && !save(path, text, error)))
		return false;
	warn_of_flaws(baseline);
	if (is_to_file)
		streams_note("wrote %s: %s from %s%s", path,
			     units_counted(baseline->tests->len, "test", "tests").text,
			     units_counted(gating.capture_count, "capture", "captures").text,
			     outcomes->seeks_leaks ? "" : ", without leaks, which need --leaks=on");
	else
		fputs(text, stdout);
	return true;
}
