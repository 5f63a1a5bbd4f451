/* The gate without captures: a baseline's text, verdicts on made-up figures, and their outputs. */
#include <unistd.h>

#include "collector/report/verdict_outputs.h"
#include "tests/unit/unit.h"

#define HOSTILE "a\"b\\c\n::error::\x1b[1m<&>|`\xff ##[x]"

static const char sample[] = "prof-baseline 1\n"
			     "exclude \"fuzz*\"\n"
			     "allow \"alloc-bytes=5%\"\n"
			     "\n"
			     "test \"a\\\"b\\\\c\\012\\377\"\n"
			     "  runs 3\n"
			     "  repeats 2\n"
			     "  unscanned 1\n"
			     "  signal 15\n"
			     "  allocs 100..104\n"
			     "  alloc-bytes 9223372036854775807\n"
			     "  site \"f < g\" allocs=7 alloc-bytes=70\n"
			     "  others-at-most allocs=2\n"
			     "\n"
			     "test \"unit\"\n"
			     "  runs 1\n"
			     "  allocs 100\n"
			     "  leaked-allocs 0\n"
			     "  site \"f < g\" allocs=100\n";

static struct baseline *parse(const char *text, GError **error)
{
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp(NULL, &path, NULL);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);

	struct baseline *result = baseline_read(path, error);

	unlink(path);
	return result;
}

/* A run of one test, all of whose allocations are made by `f`. */
static struct outcome *add_run(struct outcomes *outcomes, const char *name, int64_t allocs)
{
	struct outcome *outcome = g_new(struct outcome, 1);
	struct test_site site = { .name = g_intern_string("f < g"),
				  .costs.of[METRIC_ALLOCS] = allocs,
				  .calls = { { g_intern_string("f"), g_intern_string(HOSTILE),
					       7 } },
				  .depth = 1 };

	*outcome = (struct outcome){ .name = g_intern_string(name),
				     .repeats = 1,
				     .total = site.costs,
				     .highest = site.costs,
				     .sites = g_array_new(FALSE, FALSE, sizeof(site)) };
	g_array_append_val(outcome->sites, site);
	g_ptr_array_add(outcomes->all, outcome);
	return outcome;
}

static struct outcomes *no_runs(void)
{
	return outcomes_new(&(struct query){ 0 }, NULL);
}

static struct verdict *judge(struct baseline *baseline, const struct outcomes *outcomes)
{
	g_autoptr(GPtrArray) limits = g_ptr_array_new();

	return verdict_new(&(struct verdict_request){ &baseline->settings, baseline, limits,
						      outcomes, false });
}

static void write_plain_text(FILE *out, const struct verdict_view *view)
{
	verdict_write_text(out, view, (struct terminal){ 0 });
}

static char *written(void (*write)(FILE *, const struct verdict_view *),
		     const struct verdict *verdict)
{
	g_autoptr(GHashTable) paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	write(out, &(struct verdict_view){ verdict, "base", "refresh", "/nonexistent", paths });
	assert_int_equal(fclose(out), 0);
	assert_true(g_utf8_validate(text, (gssize)size, NULL));
	assert_null(strchr(text, '\x1b'));
	return text;
}

static void test_a_baseline_is_written_as_it_was_read(G_GNUC_UNUSED void **state)
{
	g_autoptr(baseline) baseline = parse(sample, NULL);
	g_autofree char *text = baseline_format(baseline);

	assert_string_equal(strstr(text, "prof-baseline 1"), sample);
}

static void test_a_bad_line_is_named(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "allocs 1", ":20: test \"unit\" has allocs twice" },
		{ "peak-bytes 9..1", ":20: a range has its lower figure first" },
		{ "peak-bytes 1..", ":20: '' is no figure" },
		{ "peak-bytes -1", ":20: '-1' is no figure" },
		{ "peak-bytes 9223372036854775808", ":20: '9223372036854775808' is no figure" },
		{ "repeats 0", ":20: repeats takes a whole number" },
		{ "runs 1 2", ":20: '2' is too much" },
		{ "site \"f\\", ":20: a name in double quotes" },
		{ "site \"f\" allocs", ":20: 'allocs' is not a metric with a figure" },
		{ "test \"unit\"", ":20: test \"unit\" is listed twice" },
		{ "test \"other\"", ":20: test \"other\" has no figures" },
		{ "metric \"speed\"", ":20: --metric: " },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text = g_strconcat(sample, cases[i][0], NULL);
		g_autoptr(GError) error = NULL;

		assert_null(parse(text, &error));
		assert_contains(error->message, cases[i][1]);
	}
}

static void test_a_damaged_baseline_is_refused_or_can_be_judged_by(G_GNUC_UNUSED void **state)
{
	static const char *const pieces[] = { "",  "\"", "\\", "\\0", "\n", "#",	 "..",
					      "=", "0",	 "9",  " ",   "K",  "2147483647" };
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	g_autoptr(outcomes) outcomes = no_runs();
	unsigned read_count = 0;

	add_run(outcomes, "unit", 101);
	add_run(outcomes, "a\"b\\c\n\377", 1000)->repeats = 3;
	for (int round = 0; round < 1000; round++) {
		g_autoptr(GString) text = g_string_new(sample);
		g_autoptr(GError) error = NULL;
		int at = g_rand_int_range(random, 0, (int)text->len - 2);

		g_string_erase(text, at, g_rand_int_range(random, 0, 3));
		g_string_insert(text, at,
				pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);

		g_autoptr(baseline) baseline = parse(text->str, &error);

		assert_true(!baseline != !error);
		if (!baseline)
			continue;

		g_autofree char *first = baseline_format(baseline);
		g_autoptr(baseline) again = parse(first, NULL);
		g_autofree char *second = baseline_format(again);

		assert_string_equal(first, second);
		assert_true(gate_settings_resolve(&baseline->settings, NULL));

		g_autoptr(verdict) verdict = judge(baseline, outcomes);

		free(written(write_plain_text, verdict));
		read_count++;
	}
	assert_in_range(read_count, 100, 900);
}

static void test_the_allowance_follows_the_spread(G_GNUC_UNUSED void **state)
{
	static const struct {
		int64_t runs[2], most;
		unsigned repeats;
	} cases[] = {
		{ { 1000, 1000 }, 1000, 1 },	  { { 1000, 1000 }, 3000, 3 },
		{ { 1000, 1010 }, 1070, 1 },	  { { 999, 1000 }, 1010, 1 },
		{ { 99999, 100000 }, 100020, 1 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(outcomes) old = no_runs();

		add_run(old, "unit", cases[i].runs[0]);
		add_run(old, "unit", cases[i].runs[1]);

		g_autoptr(baseline) baseline =
			baseline_of_outcomes(old->all, &(struct gate_settings){ 0 }, 0, NULL);

		for (int excess = 0; excess < 2; excess++) {
			g_autoptr(outcomes) now = no_runs();

			add_run(now, "unit", cases[i].most + excess)->repeats = cases[i].repeats;

			g_autoptr(verdict) verdict = judge(baseline, now);

			assert_int_equal(verdict->counts[RULING_REGRESSION], excess);
			assert_int_equal(verdict->counts[RULING_UNJUDGED], 0);
		}
	}
}

static void test_hostile_names_stay_text(G_GNUC_UNUSED void **state)
{
	g_autoptr(outcomes) old = no_runs(), now = no_runs();

	add_run(old, HOSTILE, 1);
	add_run(now, HOSTILE, 2);
	add_run(now, "new " HOSTILE, 2);

	g_autoptr(baseline) baseline =
		baseline_of_outcomes(old->all, &(struct gate_settings){ 0 }, 0, NULL);
	g_autoptr(verdict) verdict = judge(baseline, now);
	g_autofree char *text = written(write_plain_text, verdict),
			*annotations = written(verdict_write_annotations, verdict),
			*junit = written(verdict_write_junit, verdict),
			*markdown = written(verdict_write_markdown, verdict),
			*json = written(verdict_write_json, verdict);
	g_autoptr(GMarkupParseContext) xml =
		g_markup_parse_context_new(&(GMarkupParser){ 0 }, 0, NULL, NULL);

	assert_contains(text, "f makes 1 new allocation (1 -> 2)");
	assert_null(strstr(text, "\n::") ?: strstr(text, "##[") ?: strstr(markdown, "\n::"));
	assert_string_equal(strchr(annotations, '\n'), "\n");
	assert_true(g_markup_parse_context_parse(xml, junit, -1, NULL) &&
		    g_markup_parse_context_end_parse(xml, NULL));
	assert_contains(json, "a\\\"b\\\\c");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_baseline_is_written_as_it_was_read),
		cmocka_unit_test(test_a_bad_line_is_named),
		cmocka_unit_test(test_a_damaged_baseline_is_refused_or_can_be_judged_by),
		cmocka_unit_test(test_the_allowance_follows_the_spread),
		cmocka_unit_test(test_hostile_names_stay_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
