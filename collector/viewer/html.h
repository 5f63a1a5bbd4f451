/* The viewer as one HTML file: the page, its modules, and the data of one profile or two. */
#pragma once

#include <stdio.h>

#include "collector/analysis/profile.h"

/* How each page starts, which tells it from other files. */
#define HTML_SIGNATURE "<!doctype html>\n<!-- Written by prof. -->\n"

struct html_subject {
	const struct profile *profile;
	const char *path; /* of its capture; may be NULL */
};

struct html_options {
	struct html_subject old; /* what to compare with, if it has a profile */
	bool embeds_source;
	char **source_folders; /* may be NULL */
};

/* Write errors are left in `out`. */
void html_write(FILE *out, struct html_subject subject, const struct html_options *options);
