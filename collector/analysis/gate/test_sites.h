/*
 * A test's call sites in the form that outlasts a rebuild: named by functions alone. All strings
 * are interned, so they need no capture and compare as pointers.
 */
#pragma once

#include "collector/analysis/gate/tests.h"

#define TEST_SITE_DEPTH 6
/* Starts the name of a site where libc or the loader allocates what the machine calls for. */
#define SYSTEM_SITE "[system]"

struct site_call {
	const char *function, *file; /* `file` may be NULL */
	uint32_t line;		     /* or 0 */
};

/* One line, under one calling function. Lines of a function have the same name. */
struct test_site {
	const char *name; /* `function < caller` */
	struct costs costs;
	/* A baseline has none of the rest. */
	const char *via; /* the wrapper that it called, or NULL */
	/* Innermost first, as far as all of its stacks agree. Never empty. */
	struct site_call calls[TEST_SITE_DEPTH];
	unsigned depth;
};

static inline bool test_site_is_systems(const struct test_site *site)
{
	return g_str_has_prefix(site->name, SYSTEM_SITE);
}

/* Whether a source file belongs to a compiler, a system library or a downloaded package. */
bool test_site_source_is_foreign(const char *path);

/*
 * From each struct test to a GArray of struct test_site, by name and line. A test that has none
 * is left out. The profile must have `account_costs`; only the metrics in `wanted` are taken.
 */
GHashTable *test_sites_collect(const struct profile *profile, const struct test_list *list,
			       const bool wanted[METRIC_COUNT]);
