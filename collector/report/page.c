#include "collector/report/page.h"

#include <math.h>
#include <string.h>

#include "collector/base/text.h"

static const char *const style_codes[] = {
	[STYLE_BOLD] = "1",   [STYLE_DIM] = "2",  [STYLE_HEADING] = "1;34",
	[STYLE_PLACE] = "36", [STYLE_BAR] = "32", [STYLE_WARNING] = "1;33",
};

struct page page_new(struct terminal terminal)
{
	return (struct page){ .text = g_string_new(NULL), .terminal = terminal };
}

void page_clear(struct page *page)
{
	g_string_free(page->text, TRUE);
}

static unsigned columns_left(const struct page *page)
{
	return page->terminal.width - MIN(page->column, page->terminal.width);
}

unsigned page_room(const struct page *page)
{
	return page->whole_names ? G_MAXINT : columns_left(page);
}

static void put_span(struct page *page, enum style style, enum span_role role, const char *text)
{
	g_autofree char *escaped = text_escape(text, page->terminal.utf8);
	size_t start = page->text->len;

	if (page->terminal.color && style != STYLE_PLAIN && *escaped)
		g_string_append_printf(page->text, "\033[%sm%s\033[m", style_codes[style], escaped);
	else
		g_string_append(page->text, escaped);
	page->column += text_width(escaped);
	if (page->spans)
		g_array_append_vals(
			page->spans,
			&(struct page_span){ start, page->text->len, style, role, page->link }, 1);
}

void page_put(struct page *page, enum style style, const char *text)
{
	put_span(page, style, SPAN_WORDS, text);
}

void page_printf(struct page *page, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	page_put(page, style, text);
}

void page_pad(struct page *page, unsigned column)
{
	for (; page->column < column; page->column++)
		g_string_append_c(page->text, ' ');
}

void page_right(struct page *page, enum style style, unsigned width, const char *text)
{
	page_pad(page, page->column + width - MIN(width, text_width(text)));
	put_span(page, style, SPAN_FIGURE, text);
}

void page_end_line(struct page *page)
{
	while (page->text->len && page->text->str[page->text->len - 1] == ' ')
		g_string_truncate(page->text, page->text->len - 1);
	g_string_append_c(page->text, '\n');
	page->column = 0;
}

/* A figure stays on the line of its unit, as in `12 MiB`. */
static size_t word_length(const char *word)
{
	size_t length = strcspn(word, " ");

	if (length && word[length] && g_ascii_isdigit(word[0]) && g_ascii_isdigit(word[length - 1]))
		length += 1 + strcspn(word + length + 1, " ");
	return length;
}

G_GNUC_PRINTF(4, 0)
static void wrap(struct page *page, enum style style, unsigned indent, const char *format,
		 va_list arguments)
{
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	g_autofree char *escaped = text_escape(text, page->terminal.utf8);

	for (const char *next = escaped; *next;) {
		unsigned spaces = (unsigned)strspn(next, " ");
		size_t length = word_length(next + spaces);
		g_autofree char *word = g_strndup(next + spaces, length);

		next += spaces + length;
		if (spaces + text_width(word) > columns_left(page) && page->column > indent) {
			page_end_line(page);
			page_pad(page, indent);
		} else {
			page_pad(page, page->column + spaces);
		}

		g_autofree char *fitted =
			text_fit(word, page_room(page), TEXT_KEEP_START, page->terminal.utf8);

		page_put(page, style, fitted);
	}
}

void page_wrap(struct page *page, enum style style, unsigned indent, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	wrap(page, style, indent, format, arguments);
	va_end(arguments);
}

void page_line(struct page *page, enum style style, unsigned indent, const char *format, ...)
{
	va_list arguments;

	page_pad(page, indent);
	va_start(arguments, format);
	wrap(page, style, indent, format, arguments);
	va_end(arguments);
	page_end_line(page);
}

void page_title(struct page *page, enum style style, const char *title)
{
	put_span(page, style, SPAN_TITLE, title);
	page_pad(page, MAX(PAGE_MARGIN, page->column + 1));
}

void page_gap(struct page *page)
{
	if (page->text->len &&
	    !g_str_has_suffix(page->text->str + page->text->len - MIN(page->text->len, 2), "\n\n"))
		page_end_line(page);
}

void page_bar(struct page *page, unsigned width, int64_t part, int64_t whole)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	g_autoptr(GString) bar = g_string_new(NULL);
	double share = whole > 0 ? CLAMP((double)part / (double)whole, 0, 1) : 0;
	unsigned end = page->column + width;

	for (int left = (int)ceil(share * width * 8); left > 0; left -= 8)
		g_string_append(bar, page->terminal.utf8 ? eighths[MIN(left, 8)] :
				     left >= 4		 ? "#" :
							   ".");
	page_put(page, STYLE_BAR, bar->str);
	page_pad(page, end);
}
