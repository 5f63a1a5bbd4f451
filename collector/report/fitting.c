#include "collector/report/fitting.h"

#include "collector/analysis/names.h"
#include "collector/base/text.h"

enum { TAB_WIDTH = 4, MAX_WHOLE_NAME = 60 };

static void put_fitted(struct page *page, enum style style, const char *text, enum text_keep keep)
{
	g_autofree char *escaped = text_escape(text, page->terminal.utf8);
	g_autofree char *fitted = text_fit(escaped, page_room(page), keep, page->terminal.utf8);

	page_put(page, style, fitted);
}

static char *expand_tabs(const struct page *page, const char *text)
{
	g_auto(GStrv) pieces = g_strsplit(text, "\t", -1);
	GString *line = g_string_new(NULL);

	for (char **piece = pieces; *piece; piece++) {
		g_autofree char *escaped = text_escape(*piece, page->terminal.utf8);

		g_string_append_printf(line, "%s%*s", escaped,
				       piece[1] ? TAB_WIDTH - text_width(escaped) % TAB_WIDTH : 0,
				       "");
	}
	return g_string_free(line, FALSE);
}

void fitting_put_text(struct page *page, enum style style, const char *text)
{
	g_autofree char *line = expand_tabs(page, text);

	put_fitted(page, style, g_strchomp(line), TEXT_KEEP_START);
}

unsigned fitting_text_width(const struct page *page, const char *text)
{
	g_autofree char *line = expand_tabs(page, text);

	return text_width(line);
}

void fitting_put_path(struct page *page, enum style style, const char *path)
{
	put_fitted(page, style, path, TEXT_KEEP_END);
}

void fitting_put_name(struct page *page, enum style style, const char *name)
{
	bool fits = page->whole_names || strlen(name) <= MIN(page_room(page), MAX_WHOLE_NAME);
	g_autofree char *shortened = fits ? NULL : name_shorten(name);

	put_fitted(page, style, shortened ?: name, TEXT_KEEP_END);
}

/* Leaves out the template arguments that are nested more than `kept` deep. */
static char *prune_templates(const char *name, int kept, bool utf8)
{
	GString *pruned = g_string_new(NULL);
	int depth = 0;

	for (const char *at = name; *at; at++) {
		bool is_operator = g_str_has_suffix(pruned->str, "operator") ||
				   g_str_has_suffix(pruned->str, "operator<");

		depth -= *at == '>' && depth && at[-1] != '-';
		if (depth <= kept)
			g_string_append_c(pruned, *at);
		if (*at == '<' && !is_operator && depth++ == kept)
			g_string_append(pruned, text_ellipsis(utf8));
	}
	return g_string_free(pruned, FALSE);
}

void fitting_put_signature(struct page *page, enum style style, const char *name)
{
	enum { MAX_NESTING = 3 };
	g_autoptr(GString) plain = g_string_new(name);

	if (plain->len > page_room(page)) {
		g_string_replace(
			plain,
			"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
			"std::string", 0);
		g_string_replace(plain, "(anonymous namespace)::", "", 0);
	}

	g_autofree char *shown = g_strdup(plain->str);

	for (int kept = MAX_NESTING; kept >= 0 && strlen(shown) > page_room(page); kept--) {
		g_free(shown);
		shown = prune_templates(plain->str, kept, page->terminal.utf8);
	}
	put_fitted(page, style, shown, TEXT_KEEP_START);
}
