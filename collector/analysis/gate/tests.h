/*
 * The tests in a capture, with their totals. A test is a labelled process, or else a command that
 * is no runner, shell or tool, with the programs that it starts. docs/ci.md has the rules.
 */
#pragma once

#include <signal.h>

#include "collector/analysis/profile.h"

/* Patterns for a test's name or its program's. Each list ends with NULL, and may be NULL. */
struct test_choice {
	char **included; /* tests, even if they look like tools */
	char **excluded; /* no tests, and neither is what they start */
	char **runners;	 /* no tests, but what they start may be */
};

/* All the times that one command ran in one run. A merged capture may have a name in each run. */
struct test {
	char *name;
	unsigned repeats;
	/* Sums over its programs and repeats. A peak is that of the highest program. */
	struct costs total;
	struct costs highest;	       /* in any one repeat */
	struct costs highest_possible; /* see test_peaks.h */
	unsigned program_count;	       /* over its repeats */
	/* The metrics that were measured in all of its programs, or for leaks in any. */
	bool has[METRIC_COUNT];
	uint32_t lacking[METRIC_COUNT]; /* for the others, an image in which it was not */
	uint32_t gap;			/* one that makes its heap figures inexact, or 0 */
	uint32_t process;		/* its first, or else one that failed */
	bool has_crashed_child;		/* one that a program of the test started */
	unsigned thread_count;		/* beyond the first of each program */
	unsigned unscanned_count;	/* of processes with no full scan; `lacking` has one */
	bool is_interpreted;
};

/* One of those times. */
struct test_start {
	struct test *test;
	unsigned program_count;
	struct costs total;
};

typedef struct test_list {
	GPtrArray *tests;	      /* of struct test, by name */
	GPtrArray *starts;	      /* of struct test_start */
	struct test_start **by_image; /* NULL for an image that is part of no test */
	bool has_runner;	      /* or a label: the capture is evidently one of tests */
} test_list;

/* Other signals are how servers end. */
static inline bool signal_is_crash(uint32_t number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL ||
	       number == SIGFPE || number == SIGSYS || number == SIGTRAP;
}

/* Those that the profile's filters leave something of, unless skipped. `choice` may be NULL. */
struct test_list *test_list_new(const struct profile *profile, const struct test_choice *choice);
void test_list_free(struct test_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(test_list, test_list_free)

/* Whether a report that nobody asked for tests should list them. */
static inline bool test_list_is_suite(const struct test_list *list)
{
	return list->tests->len > (list->has_runner ? 0 : 1);
}
