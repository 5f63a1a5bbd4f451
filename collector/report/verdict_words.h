/* The sentences of a verdict, which all of its outputs share. None is escaped; all are to be freed.
 */
#pragma once

#include "collector/analysis/gate/verdict.h"

/* A verdict, and what its outputs need beside it. */
struct verdict_view {
	const struct verdict *verdict;
	const char *baseline_path; /* or NULL */
	const char *refresh;	   /* the command that would accept the changes, or NULL */
	const char *root;	   /* of the checkout */
	GHashTable *paths;	   /* from interned source paths to those in the checkout */
};

/* The path within the checkout, or NULL if the file is not in it. It belongs to the view. */
const char *verdict_path_in_checkout(const struct verdict_view *view, const char *file);

/* `2 regressions in 3 tests, against prof.baseline` */
char *verdict_headline(const struct verdict_view *view);
/* Whether a new baseline would change the verdict. */
bool verdict_wants_refresh(const struct verdict_view *view);

/* The line to look at: the innermost that is in the checkout, or else has a file. Or NULL. */
const struct site_call *ruling_place(const struct verdict_view *view, const struct ruling *ruling);
/* `src/kv.c:25`, or NULL. */
char *ruling_location(const struct verdict_view *view, const struct ruling *ruling);
/* `kv_get makes 100,000 new allocations (3,002 -> 103,002)` */
char *ruling_message(const struct ruling *ruling);
/* The same after the test's name. */
char *ruling_sentence(const struct ruling *ruling);
/* The stack, other sites and the allowance, one to a line. For g_strfreev(). */
char **ruling_details(const struct ruling *ruling);
