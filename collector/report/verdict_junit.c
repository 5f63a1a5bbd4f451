/* A verdict as JUnit XML: one case for each test, and one for the check if it could not be made. */
#include "collector/base/text.h"
#include "collector/report/verdict_outputs.h"

enum case_result { CASE_PASSED, CASE_SKIPPED, CASE_ERROR, CASE_FAILED, CASE_RESULTS };

/* XML has no way at all to hold most control characters, or these two that are none. */
static void put_text(FILE *out, const char *text)
{
	g_autofree char *escaped = text_escape(text, true);
	g_autoptr(GString) legal = g_string_new(escaped);

	g_string_replace(legal, "\xef\xbf\xbe", "\\ufffe", 0);
	g_string_replace(legal, "\xef\xbf\xbf", "\\uffff", 0);

	g_autofree char *markup = g_markup_escape_text(legal->str, -1);

	fputs(markup, out);
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
	fprintf(out, " %s=\"", name);
	put_text(out, value);
	fputc('"', out);
}

static enum case_result result_of(const struct ruling *ruling)
{
	return ruling->kind == RULING_REGRESSION ? CASE_FAILED :
	       ruling->kind == RULING_UNJUDGED	 ? CASE_ERROR :
	       ruling->kind == RULING_MISSING	 ? CASE_SKIPPED :
						   CASE_PASSED;
}

/* The ruling that decides a case, or NULL if it has passed. */
static const struct ruling *worst_of(const GPtrArray *rulings)
{
	for (guint i = 0; i < rulings->len; i++) {
		const struct ruling *ruling = rulings->pdata[i];

		if (!ruling->is_implied && result_of(ruling) != CASE_PASSED)
			return ruling;
	}
	return NULL;
}

/* GitLab shows the text and not the message, so the text has it all. */
static void put_rulings(FILE *out, const struct verdict_view *view, const GPtrArray *rulings)
{
	for (guint i = 0; i < rulings->len; i++) {
		const struct ruling *ruling = rulings->pdata[i];

		if (ruling->is_implied)
			continue;

		g_autofree char *location = ruling_location(view, ruling),
				*message = ruling_message(ruling);
		g_auto(GStrv) details = ruling_details(ruling);

		if (location) {
			put_text(out, location);
			fputs(": ", out);
		}
		put_text(out, message);
		for (char **line = details; *line; line++) {
			fputs("\n    ", out);
			put_text(out, *line);
		}
		fputc('\n', out);
	}
}

static void put_case(FILE *out, const struct verdict_view *view, const struct judged_test *test)
{
	static const char *const elements[CASE_RESULTS] = { "system-out", "skipped", "error",
							    "failure" };
	const struct ruling *worst = worst_of(test->rulings);
	const struct site_call *place = worst ? ruling_place(view, worst) : NULL;
	const char *element = elements[worst ? result_of(worst) : CASE_PASSED];

	fputs("    <testcase classname=\"prof.check\"", out);
	put_attribute(out, "name", test->name);
	if (place) {
		put_attribute(out, "file",
			      verdict_path_in_checkout(view, place->file) ?: place->file);
		fprintf(out, " line=\"%u\"", place->line);
	}
	if (!test->rulings->len) {
		fputs(" time=\"0\"/>\n", out);
		return;
	}
	fprintf(out, " time=\"0\">\n      <%s", element);
	if (worst) {
		g_autofree char *message = ruling_message(worst);

		put_attribute(out, "message", message);
		if (worst->kind == RULING_REGRESSION)
			put_attribute(out, "type", metrics[worst->metric].name);
	}
	fputc('>', out);
	put_rulings(out, view, test->rulings);
	fprintf(out, "</%s>\n    </testcase>\n", element);
}

void verdict_write_junit(FILE *out, const struct verdict_view *view)
{
	const struct verdict *verdict = view->verdict;
	g_autoptr(GPtrArray) general = g_ptr_array_new(), cases = g_ptr_array_new();
	struct judged_test whole = { .name = "prof check", .rulings = general };
	unsigned counts[CASE_RESULTS] = { 0 };

	for (guint i = 0; i < verdict->rulings->len; i++)
		if (!((struct ruling *)verdict->rulings->pdata[i])->test)
			g_ptr_array_add(general, verdict->rulings->pdata[i]);
	if (general->len)
		g_ptr_array_add(cases, &whole);
	g_ptr_array_extend(cases, verdict->tests, NULL, NULL);
	for (guint i = 0; i < cases->len; i++) {
		const struct ruling *worst =
			worst_of(((struct judged_test *)cases->pdata[i])->rulings);

		counts[worst ? result_of(worst) : CASE_PASSED]++;
	}

	g_autofree char *totals = g_strdup_printf(
		"name=\"prof check\" tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\" time=\"0\"",
		cases->len, counts[CASE_FAILED], counts[CASE_ERROR], counts[CASE_SKIPPED]);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s>\n",
		totals, totals);
	for (guint i = 0; i < cases->len; i++)
		put_case(out, view, cases->pdata[i]);
	fputs("  </testsuite>\n</testsuites>\n", out);
}
