/* The one table of export formats. */
#pragma once

#include <stdio.h>

#include "collector/analysis/profile.h"

struct export_options {
	bool process_frames, thread_frames;
};

struct export_format {
	const char *name;
	const char *help;
	/* Write errors are left in `out`. */
	void (*write)(FILE *out, const struct profile *profile,
		      const struct export_options *options);
};

/* Ends with an entry whose name is NULL. */
extern const struct export_format export_formats[];

/* `name` may be NULL, for an error that lists the choices. */
const struct export_format *export_format_find(const char *name, GError **error);
