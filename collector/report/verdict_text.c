/* A verdict for a terminal or a CI log, in the form of a compiler's messages. */
#include "collector/base/text.h"
#include "collector/report/page.h"
#include "collector/report/verdict_outputs.h"

enum {
	MAX_ERRORS = 50,
	MAX_REMARKS = 10, /* of each other kind */
	DETAIL_INDENT = 4,
	MAX_ANNOTATIONS = 10, /* GitHub drops the others */
};

static void put_error(struct page *page, const struct verdict_view *view,
		      const struct ruling *ruling)
{
	g_autofree char *location = ruling_location(view, ruling),
			*sentence = ruling_sentence(ruling);
	g_auto(GStrv) details = ruling_details(ruling);

	if (location)
		page_printf(page, STYLE_PLACE, "%s: ", location);
	page_put(page, STYLE_WARNING,
		 ruling->kind == RULING_REGRESSION ? "error: " : "cannot judge: ");
	page_put(page, STYLE_PLAIN, sentence);
	page_end_line(page);
	for (char **line = details; *line; line++) {
		page_pad(page, DETAIL_INDENT);
		page_put(page, STYLE_DIM, *line);
		page_end_line(page);
	}
}

static void put_remark(struct page *page, const struct ruling *ruling)
{
	static const char *const titles[RULING_KINDS] = { [RULING_IMPROVEMENT] = "Improved: ",
							  [RULING_NEW] = "New: ",
							  [RULING_MISSING] = "Missing: " };
	g_autofree char *sentence = ruling_sentence(ruling);

	page_put(page, STYLE_BOLD, titles[ruling->kind]);
	page_put(page, STYLE_PLAIN, sentence);
	page_end_line(page);
}

static void put_rulings(struct page *page, const struct verdict_view *view)
{
	const struct verdict *verdict = view->verdict;
	unsigned shown[RULING_KINDS] = { 0 };

	for (guint i = 0; i < verdict->rulings->len; i++) {
		const struct ruling *ruling = verdict->rulings->pdata[i];
		bool is_error = ruling->kind <= RULING_UNJUDGED;
		unsigned most = ruling->kind == RULING_REGRESSION ? MAX_ERRORS : MAX_REMARKS;

		if (ruling->is_implied || ++shown[ruling->kind] > most + 1)
			continue;
		if (shown[ruling->kind] > most) {
			page_printf(page, STYLE_DIM, "... and %s more; --json lists all",
				    units_count(verdict->counts[ruling->kind] - most).text);
			page_end_line(page);
		} else if (is_error) {
			put_error(page, view, ruling);
		} else {
			put_remark(page, ruling);
		}
	}
}

/* A CI service obeys a log's line that starts with `::`, or has `##[` or `##vso[` anywhere. */
static void disarm_commands(GString *text)
{
	g_string_replace(text, "##[", "#\\x23[", 0);
	g_string_replace(text, "##vso[", "#\\x23vso[", 0);
	for (const char *line = text->str; (line = strchr(line, '\n'));) {
		line++;
		while (g_unichar_isspace(g_utf8_get_char(line)) && *line != '\n')
			line = g_utf8_next_char(line);
		if (g_str_has_prefix(line, "::")) {
			gssize at = line - text->str;

			g_string_insert(g_string_erase(text, at, 1), at, "\\x3a");
			line = text->str + at;
		}
	}
}

void verdict_write_text(FILE *out, const struct verdict_view *view, struct terminal terminal)
{
	g_auto(page) page = page_new(terminal);
	g_autofree char *headline = verdict_headline(view);

	page_printf(&page, STYLE_BOLD, "prof check: %s", headline);
	page_end_line(&page);
	put_rulings(&page, view);
	for (guint i = 0; i < view->verdict->notes->len; i++) {
		page_put(&page, STYLE_PLAIN, view->verdict->notes->pdata[i]);
		page_end_line(&page);
	}
	if (verdict_wants_refresh(view)) {
		page_printf(&page, STYLE_PLAIN, "If this is intended: %s", view->refresh);
		page_end_line(&page);
	}
	disarm_commands(page.text);
	fputs(page.text->str, out);
}

static void put_for_github(FILE *out, const char *text, bool is_property)
{
	g_autofree char *escaped = text_escape(text, true);

	for (const char *at = escaped; *at; at++) {
		if (*at == '%' || (is_property && (*at == ':' || *at == ',')))
			fprintf(out, "%%%02X", *at);
		else
			fputc(*at, out);
	}
}

static void write_annotation(FILE *out, const struct verdict_view *view,
			     const struct ruling *ruling)
{
	const struct site_call *place = ruling_place(view, ruling);
	const char *path = place ? verdict_path_in_checkout(view, place->file) : NULL;
	g_autofree char *sentence = ruling_sentence(ruling);
	g_auto(GStrv) details = ruling_details(ruling);

	fputs("::error ", out);
	if (path) {
		fputs("file=", out);
		put_for_github(out, path, true);
		fprintf(out, ",line=%u,", place->line);
	}
	fprintf(out, "title=prof check%%3A %s::",
		ruling->kind == RULING_REGRESSION ? metrics[ruling->metric].name : "cannot judge");
	put_for_github(out, sentence, false);
	for (char **line = details; *line; line++) {
		fputs("%0A", out);
		put_for_github(out, *line, false);
	}
	fputc('\n', out);
}

/* One change of code often fails many tests. The first of each line goes ahead of the others. */
void verdict_write_annotations(FILE *out, const struct verdict_view *view)
{
	const GPtrArray *rulings = view->verdict->rulings;
	g_autoptr(GHashTable) locations =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) firsts = g_ptr_array_new(), others = g_ptr_array_new();

	for (guint i = 0; i < rulings->len; i++) {
		struct ruling *ruling = rulings->pdata[i];

		if (ruling->kind > RULING_UNJUDGED || ruling->is_implied)
			continue;

		char *location = ruling_location(view, ruling);

		g_ptr_array_add(!location || g_hash_table_add(locations, location) ? firsts :
										     others,
				ruling);
	}
	g_ptr_array_extend(firsts, others, NULL, NULL);
	for (guint i = 0; i < MIN(firsts->len, MAX_ANNOTATIONS); i++)
		write_annotation(out, view, firsts->pdata[i]);
}
