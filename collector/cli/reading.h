/* What all reading commands share: the filters, the metric, the capture and its profile. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/cli/command_line.h"

#define OPTION_SUPPRESSIONS(paths) \
	OPTION_LIST("suppressions", paths, "FILE", "leaks to leave out, in LeakSanitizer's format")

struct reading {
	/* Set by a command that takes several captures, such as to `OLD NEW`. It gets `paths`. */
	const char *operands;
	char **paths;
	char *path;
	struct query query;
	bool has_metric; /* the user chose one */
	struct capture *capture;
	struct profile *profile;
};

/* Parses the command's arguments, and prints its help if they ask for that. */
bool reading_parse(struct reading *reading, const struct command_syntax *syntax, char **arguments,
		   GError **error);

/* Opens the capture and computes the profile. Warns of patterns that matched nothing. */
bool reading_load(struct reading *reading, GError **error);

void reading_clear(struct reading *reading);

typedef struct reading reading;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

#define OPTION_SORT(target) \
	OPTION_TEXT("sort", 0, target, "self|total", "the order of functions (default: self)")
#define OPTION_KEEP_WRAPPERS(target) \
	OPTION_FLAG("keep-wrappers", 0, target, "blame xmalloc and its kin, not their callers")
#define OPTION_WRAPPER(target) \
	OPTION_LIST("wrapper", target, "PATTERN", "blame the callers of this function too")

/* `text` is the value of --sort, or NULL. */
bool reading_parse_sort(const char *text, bool *by_total, GError **error);
