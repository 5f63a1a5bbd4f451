/* A page of text for people, laid out for one terminal. All that goes into it is escaped. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "collector/base/terminal.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_HEADING,
	STYLE_PLACE,
	STYLE_BAR,
	STYLE_WARNING
};

/* The code that some text names. */
struct page_link {
	uint32_t function, source, line;
};

enum span_role { SPAN_WORDS, SPAN_TITLE, SPAN_FIGURE };

/* A piece of a page's text. Only spaces and ends of lines lie between two. */
struct page_span {
	size_t start, end;
	enum style style;
	enum span_role role;
	struct page_link link;
};

struct page {
	GString *text;
	struct terminal terminal;
	bool whole_names; /* however long that makes a line */
	unsigned column;
	GArray *spans;	       /* of struct page_span, for another layout of the text; or NULL */
	struct page_link link; /* of what is put next */
};

/* Where the text after a heading's title starts. */
#define PAGE_MARGIN 10

struct page page_new(struct terminal terminal);
void page_clear(struct page *page);

typedef struct page page;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(page, page_clear)

/* The columns left on this line for names. */
unsigned page_room(const struct page *page);

void page_put(struct page *page, enum style style, const char *text);
G_GNUC_PRINTF(3, 4) void page_printf(struct page *page, enum style style, const char *format, ...);
/* Right-aligned in `width` columns. */
void page_right(struct page *page, enum style style, unsigned width, const char *text);
/* Adds spaces up to `column`. */
void page_pad(struct page *page, unsigned column);
void page_end_line(struct page *page);

/* Breaks lines between words, and starts new ones at `indent`. */
G_GNUC_PRINTF(4, 5)
void page_wrap(struct page *page, enum style style, unsigned indent, const char *format, ...);
/* The same from `indent` at least, and ends the line. */
G_GNUC_PRINTF(4, 5)
void page_line(struct page *page, enum style style, unsigned indent, const char *format, ...);

/* A title, and spaces up to the margin. */
void page_title(struct page *page, enum style style, const char *title);
/* An empty line, unless the page is empty or already ends in one. */
void page_gap(struct page *page);

/* A bar of `width` columns, filled to `part` of `whole`. */
void page_bar(struct page *page, unsigned width, int64_t part, int64_t whole);
