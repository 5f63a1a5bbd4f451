/* LeakSanitizer's suppression files, and the stacks that they match. */
#pragma once

#include "collector/capture/reader.h"

struct suppression {
	char *pattern;
	char *path;
	unsigned line;
};

typedef struct suppressions {
	struct suppression *at; /* in the order of the files */
	uint32_t count;
} suppressions;

/* `paths` ends with NULL. An error names the file and the line. */
struct suppressions *suppressions_read(char *const *paths, GError **error);
void suppressions_free(struct suppressions *suppressions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(suppressions, suppressions_free)

#define SUPPRESSION_NONE UINT32_MAX

/* By node: the first entry that matches its stack. Only the `wanted` nodes are sure to be set. */
uint32_t *suppressions_match(const struct suppressions *suppressions, const struct capture *capture,
			     const bool *wanted);
