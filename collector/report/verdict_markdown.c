/* A verdict for a job's summary or a pull request. All that a host has named is in code spans. */
#include "collector/base/text.h"
#include "collector/report/verdict_outputs.h"

/* These keep it well below the 1 MiB that GitHub takes. */
enum { MAX_ROWS = 100, MAX_SPAN_WIDTH = 400 };

static void put_code(FILE *out, const char *text, bool is_in_table)
{
	g_autofree char *escaped = text_escape(text, true);
	g_autofree char *fitted = text_fit(escaped, MAX_SPAN_WIDTH, TEXT_KEEP_START, true);
	g_autoptr(GString) fence = g_string_new("`"), code = g_string_new(fitted);

	while (strstr(fitted, fence->str))
		g_string_append_c(fence, '`');
	if (is_in_table)
		g_string_replace(code, "|", "\\|", 0);
	fprintf(out, fence->len > 1 || !code->len ? "%s %s %s" : "%s%s%s", fence->str, code->str,
		fence->str);
}

static void put_row(FILE *out, const struct verdict_view *view, const struct ruling *ruling)
{
	g_autofree char *location = ruling_location(view, ruling),
			*message = ruling_message(ruling);
	g_auto(GStrv) details = ruling_details(ruling);

	fputs("| ", out);
	put_code(out, ruling->test, true);
	fputs(" | ", out);
	if (location)
		put_code(out, location, true);
	fputs(" | ", out);
	put_code(out, message, true);
	for (char **line = details; *line; line++) {
		fputs("<br>", out);
		put_code(out, *line, true);
	}
	fputs(" |\n", out);
}

static void put_item(FILE *out, const struct ruling *ruling)
{
	g_autofree char *sentence =
		ruling->kind >= RULING_NEW ? g_strdup(ruling->test) : ruling_sentence(ruling);

	fputs("- ", out);
	put_code(out, sentence, false);
	fputc('\n', out);
}

static void put_kind(FILE *out, const struct verdict_view *view, enum ruling_kind kind)
{
	static const char *const starts[RULING_KINDS] = {
		[RULING_REGRESSION] = "| Test | Line | Regression |\n|---|---|---|",
		[RULING_UNJUDGED] = "**Cannot judge**\n",
		[RULING_IMPROVEMENT] = "**Improved**\n",
		[RULING_NEW] = "**New tests**\n",
		[RULING_MISSING] = "**Missing tests**\n",
	};
	const struct verdict *verdict = view->verdict;
	unsigned shown = 0;

	fprintf(out, "\n%s\n", starts[kind]);
	for (guint i = 0; i < verdict->rulings->len && shown < MAX_ROWS; i++) {
		const struct ruling *ruling = verdict->rulings->pdata[i];

		if (ruling->kind != kind || ruling->is_implied)
			continue;
		shown++;
		if (kind == RULING_REGRESSION)
			put_row(out, view, ruling);
		else
			put_item(out, ruling);
	}
	if (shown < verdict->counts[kind])
		fprintf(out, "\nAnd %s more.\n", units_count(verdict->counts[kind] - shown).text);
}

void verdict_write_markdown(FILE *out, const struct verdict_view *view)
{
	const struct verdict *verdict = view->verdict;
	g_autofree char *headline = verdict_headline(&(struct verdict_view){ .verdict = verdict });

	fprintf(out, "### prof check: %s\n", headline);
	for (enum ruling_kind kind = 0; kind < RULING_KINDS; kind++)
		if (verdict->counts[kind])
			put_kind(out, view, kind);
	for (guint i = 0; i < MIN(verdict->notes->len, MAX_ROWS); i++) {
		fputs(i ? "- " : "\n**Notes**\n\n- ", out);
		put_code(out, verdict->notes->pdata[i], false);
		fputc('\n', out);
	}
	if (verdict_wants_refresh(view)) {
		fputs("\nIf this is intended: ", out);
		put_code(out, view->refresh, false);
		fputc('\n', out);
	}
	fputc('\n', out);
}
