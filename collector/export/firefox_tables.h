/* The tables that all threads of a Firefox profile share. */
#pragma once

#include <stdio.h>

#include "collector/export/stacks.h"

enum firefox_category {
	FIREFOX_OTHER,
	FIREFOX_PROGRAM,
	FIREFOX_RUNTIME,
	FIREFOX_KERNEL,
	FIREFOX_TIMELINE,
	FIREFOX_WAIT,
	FIREFOX_CATEGORIES
};

/* Strings, to their indexes. */
struct firefox_strings {
	GHashTable *indexes;
	GPtrArray *texts;
	GHashTable *of_tags; /* by tag: the index plus one */
};

struct firefox_strings firefox_strings_new(void);
uint32_t firefox_string(const struct firefox_strings *strings, const char *text);
/* The same for the text of a tag, which millions of items may share. */
uint32_t firefox_tag(const struct firefox_strings *strings, const struct capture *capture,
		     uint32_t tag);
void firefox_strings_clear(struct firefox_strings *strings);

typedef struct firefox_strings firefox_strings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(firefox_strings, firefox_strings_clear)

/* The row of the table of stacks for a node of the tree. */
static inline int64_t firefox_stack(uint32_t node)
{
	return (int64_t)node - 1;
}

/* Starts the array `key`, as a member that is not the first. */
void firefox_open_column(FILE *out, const char *key);

void firefox_put_categories(FILE *out);

/* The members `libs` and `shared`, which end with the strings, so no more may be added. */
void firefox_put_tables(FILE *out, const struct stacks *stacks,
			const struct firefox_strings *strings);
