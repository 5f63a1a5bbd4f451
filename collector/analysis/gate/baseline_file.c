/* The text of a baseline. Each line is a word and its values; a test's lines follow its name. */
#include <inttypes.h>

#include "collector/analysis/gate/baseline.h"
#include "collector/base/error.h"
#include "collector/base/lines.h"

#define BLANKS " \t"

static void append_quoted(GString *text, const char *value)
{
	bool is_utf8 = g_utf8_validate(value, -1, NULL);

	g_string_append_c(text, '"');
	for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(text, '\\');
		if (*at < ' ' || *at == 0x7f || (*at > 0x7f && !is_utf8))
			g_string_append_printf(text, "\\%03o", *at);
		else
			g_string_append_c(text, (char)*at);
	}
	g_string_append_c(text, '"');
}

static void append_costs(GString *text, const struct baseline_test *test, const struct costs *costs)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (test->has[metric] && costs->of[metric] > 0)
			g_string_append_printf(text, " %s=%" PRId64, metrics[metric].name,
					       costs->of[metric]);
	g_string_append_c(text, '\n');
}

static void append_test(GString *text, const struct baseline_test *test)
{
	g_string_append(text, "\ntest ");
	append_quoted(text, test->name);
	g_string_append_printf(text, "\n  runs %u\n", test->runs);
	if (test->repeats > 1)
		g_string_append_printf(text, "  repeats %u\n", test->repeats);
	if (test->unscanned_count)
		g_string_append_printf(text, "  unscanned %u\n", test->unscanned_count);
	if (test->signal)
		g_string_append_printf(text, "  signal %u\n", test->signal);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (!test->has[metric])
			continue;
		g_string_append_printf(text, "  %s %" PRId64, metrics[metric].name,
				       test->low.of[metric]);
		if (test->high.of[metric] > test->low.of[metric])
			g_string_append_printf(text, "..%" PRId64, test->high.of[metric]);
		g_string_append_c(text, '\n');
	}
	for (guint i = 0; i < test->sites->len; i++) {
		const struct test_site *site = &g_array_index(test->sites, struct test_site, i);

		g_string_append(text, "  site ");
		append_quoted(text, site->name);
		append_costs(text, test, &site->costs);
	}
	if (memcmp(&test->unlisted, &(struct costs){ 0 }, sizeof(struct costs)) != 0) {
		g_string_append(text, "  others-at-most");
		append_costs(text, test, &test->unlisted);
	}
}

char *baseline_format(const struct baseline *baseline)
{
	GString *text = g_string_new(
		"# What each test takes, for `prof check`. `prof baseline` writes this file.\n"
		"# Totals are gated; sites only say where a total grew.\n");

	g_string_append_printf(text, "prof-baseline %d\n", BASELINE_FORMAT);
	for (enum gate_setting setting = 0; setting < SETTING_COUNT; setting++) {
		for (char **value = baseline->settings.values[setting]; value && *value; value++) {
			g_string_append_printf(text, "%s ", gate_setting_infos[setting].name);
			append_quoted(text, *value);
			g_string_append_c(text, '\n');
		}
	}
	for (guint i = 0; i < baseline->tests->len; i++)
		append_test(text, baseline->tests->pdata[i]);
	return g_string_free(text, FALSE);
}

/* Each is compared with all the others. */
enum { SETTINGS_MAX = 10000 };

struct parser {
	unsigned setting_count;
	struct baseline *baseline;
	struct baseline_test *test; /* NULL before the first */
	char *rest;		    /* of the line */
};

static bool is_at_end(struct parser *parser)
{
	parser->rest += strspn(parser->rest, BLANKS);
	return !*parser->rest || *parser->rest == '#';
}

/* Empty at the end of the line. */
static char *next_word(struct parser *parser)
{
	if (is_at_end(parser))
		return strchr(parser->rest, 0);

	char *word = parser->rest;

	parser->rest += strcspn(word, BLANKS);
	if (*parser->rest)
		*parser->rest++ = 0;
	return word;
}

/* Interned. */
static const char *next_quoted(struct parser *parser, GError **error)
{
	char *end = is_at_end(parser) || *parser->rest != '"' ? NULL : parser->rest + 1;

	while (end && *end && *end != '"')
		end += *end == '\\' && end[1] ? 2 : 1;
	if (!end || !*end) {
		error_set(error, "a name in double quotes must follow");
		return NULL;
	}
	*end = 0;

	g_autofree char *value = g_strcompress(parser->rest + 1);

	parser->rest = end + 1;
	return g_intern_string(value);
}

static bool parse_count(struct parser *parser, const char *word, unsigned *count, GError **error)
{
	const char *text = next_word(parser);
	guint64 value;

	if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &value, NULL))
		return error_set(error, "%s takes a whole number from 1 up, not '%s'", word, text);
	*count = (unsigned)value;
	return true;
}

/* A bare number is in the metric's own unit, which for a time is nanoseconds. */
static bool parse_figure(const char *text, enum metric metric, int64_t *figure, GError **error)
{
	return (g_ascii_isdigit(*text) && !text[strspn(text, G_CSET_DIGITS)] &&
		g_ascii_string_to_signed(text, 10, 0, INT64_MAX, figure, NULL)) ||
	       units_parse(metrics[metric].unit, text, figure) ||
	       error_set(error, "'%s' is no figure for %s", text, metrics[metric].name);
}

static bool find_metric(const char *word, enum metric *metric)
{
	for (*metric = 0; *metric < METRIC_COUNT; ++*metric)
		if (g_ascii_strcasecmp(word, metrics[*metric].name) == 0)
			return true;
	return false;
}

static bool parse_costs(struct parser *parser, struct costs *costs, GError **error)
{
	for (char *word; *(word = next_word(parser));) {
		char *equals = strchr(word, '=');
		enum metric metric;

		if (equals)
			*equals = 0;
		if (!equals || !find_metric(word, &metric))
			return error_set(error,
					 "'%s' is not a metric with a figure, such as allocs=3",
					 word);
		if (!parse_figure(equals + 1, metric, &costs->of[metric], error))
			return false;
	}
	return true;
}

static bool parse_range(struct parser *parser, enum metric metric, GError **error)
{
	struct baseline_test *test = parser->test;
	char *low = next_word(parser), *dots = strstr(low, "..");

	if (test->has[metric])
		return error_set(error, "test \"%s\" has %s twice; keep one", test->name,
				 metrics[metric].name);
	if (dots)
		*dots = 0;
	test->has[metric] = true;
	return parse_figure(low, metric, &test->low.of[metric], error) &&
	       parse_figure(dots ? dots + 2 : low, metric, &test->high.of[metric], error) &&
	       (test->low.of[metric] <= test->high.of[metric] ||
		error_set(error, "a range has its lower figure first"));
}

static bool parse_site(struct parser *parser, GError **error)
{
	struct test_site site = { .name = next_quoted(parser, error) };

	if (!site.name || !parse_costs(parser, &site.costs, error))
		return false;
	g_array_append_val(parser->test->sites, site);
	return true;
}

static bool parse_test(struct parser *parser, GError **error)
{
	const char *name = next_quoted(parser, error);

	if (!name)
		return false;
	if (g_hash_table_contains(parser->baseline->by_name, name))
		return error_set(error, "test \"%s\" is listed twice; keep one", name);
	parser->test = baseline_add_test(parser->baseline, name);
	return true;
}

static bool parse_setting(struct parser *parser, enum gate_setting setting, GError **error)
{
	const char *value = next_quoted(parser, error);
	g_auto(gate_settings) alone = { 0 };

	if (!value)
		return false;
	if (++parser->setting_count > SETTINGS_MAX)
		return error_set(error, "a baseline may have %d settings; join some with wildcards",
				 SETTINGS_MAX);
	gate_settings_add(&alone, setting, value);
	gate_settings_add(&parser->baseline->settings, setting, value);
	return gate_settings_resolve(&alone, error);
}

static bool parse_statement(struct parser *parser, const char *word, GError **error)
{
	struct baseline_test *test = parser->test;
	enum metric metric;

	if (g_str_equal(word, "test"))
		return parse_test(parser, error);
	if (test && g_str_equal(word, "site"))
		return parse_site(parser, error);
	if (test && find_metric(word, &metric))
		return parse_range(parser, metric, error);
	if (test && g_str_equal(word, "runs"))
		return parse_count(parser, word, &test->runs, error);
	if (test && g_str_equal(word, "repeats"))
		return parse_count(parser, word, &test->repeats, error);
	if (test && g_str_equal(word, "unscanned"))
		return parse_count(parser, word, &test->unscanned_count, error);
	if (test && g_str_equal(word, "signal"))
		return parse_count(parser, word, &test->signal, error);
	if (test && g_str_equal(word, "others-at-most"))
		return parse_costs(parser, &test->unlisted, error);
	for (enum gate_setting setting = 0; setting < SETTING_COUNT; setting++)
		if (g_str_equal(word, gate_setting_infos[setting].name))
			return parse_setting(parser, setting, error);
	return error_set(
		error,
		"no line %s starts with '%.60s'; correct it, or write the file anew with `prof baseline`",
		test ? "of a baseline" : "before the first test", word);
}

static bool parse_format(struct parser *parser, const char *word, GError **error)
{
	unsigned format = 0;

	if (!g_str_equal(word, "prof-baseline"))
		return error_set(
			error,
			"this is no baseline, which starts with `prof-baseline %d`; make one with `prof baseline`",
			BASELINE_FORMAT);
	return parse_count(parser, word, &format, error) &&
	       (format == BASELINE_FORMAT ||
		error_set(
			error,
			"format %u is of a later prof; upgrade, or write the file anew with `prof baseline`",
			format));
}

static bool parse_line(struct parser *parser, bool is_first, GError **error)
{
	char *word = next_word(parser);

	for (char *at = word; *at; at++)
		*at = g_ascii_tolower(*at);
	return (is_first ? parse_format : parse_statement)(parser, word, error) &&
	       (is_at_end(parser) ||
		error_set(error, "'%.60s' is too much for this line", parser->rest));
}

static bool has_figures(const struct baseline_test *test)
{
	return memchr(test->has, true, sizeof(test->has)) != NULL;
}

struct baseline *baseline_read(const char *path, GError **error)
{
	g_autoptr(lines) lines = lines_read(path, error);
	g_autoptr(baseline) result = baseline_new();
	g_autoptr(GArray) test_lines = g_array_new(FALSE, FALSE, sizeof(unsigned));
	struct parser parser = { .baseline = result };

	if (!lines)
		return NULL;
	for (unsigned i = 0; i < lines->count; i++) {
		g_autoptr(GError) fault = NULL;

		parser.rest = lines->at[i].text;
		if (!parse_line(&parser, i == 0, &fault)) {
			lines_fail(lines, lines->at[i].number, error, "%s", fault->message);
			return NULL;
		}
		if (test_lines->len < result->tests->len)
			g_array_append_val(test_lines, lines->at[i].number);
	}
	for (guint i = 0; i < result->tests->len; i++) {
		const struct baseline_test *test = result->tests->pdata[i];

		if (!has_figures(test)) {
			lines_fail(
				lines, g_array_index(test_lines, unsigned, i), error,
				"test \"%s\" has no figures; write the file anew with `prof baseline`",
				test->name);
			return NULL;
		}
	}
	if (!result->tests->len) {
		error_set(error, "%s lists no tests; write it with `prof baseline`", path);
		return NULL;
	}
	return g_steal_pointer(&result);
}
