/* Puts text in what is left of a page's line, and gives up the least telling part if it must. */
#pragma once

#include "collector/report/page.h"

/* A line of a file, with tabs as spaces. It loses its end. */
void fitting_put_text(struct page *page, enum style style, const char *text);
unsigned fitting_text_width(const struct page *page, const char *text);

/* It loses its start. */
void fitting_put_path(struct page *page, enum style style, const char *path);

/* A function's name, without parameters and template arguments if they are long. */
void fitting_put_name(struct page *page, enum style style, const char *name);
/* One that must be told from its overloads: it loses what says least of its types, then its end. */
void fitting_put_signature(struct page *page, enum style style, const char *name);
