/* Exports a capture as `prof export` does. */
#pragma once

#include "collector/export/formats.h"

/* Empty if that would be refused. Free with free(). */
static inline char *exported_with(const struct profile *profile, const struct export_format *format,
				  struct export_options options)
{
	g_auto(export_job) job = { format, profile, .options = &options };
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (profile &&
	    (profile->query->all_metrics || profile_has(profile, profile->query->metric)) &&
	    export_begin(&job, NULL))
		format->write(out, &job);
	fclose(out);
	return text;
}

static inline char *exported(const struct capture *capture, struct query query,
			     const struct export_format *format)
{
	query.all_metrics = format->traits & EXPORT_ALL_METRICS;

	g_autoptr(profile) profile = profile_new(capture, &query, NULL);

	return exported_with(
		profile, format,
		(struct export_options){ .min_percent = format->min_percent, .capture_path = "" });
}

static inline char *exported_as(const struct capture *capture, const char *name)
{
	return exported(capture, (struct query){ .cpu_may_stand_in = true },
			export_format_find(name, NULL, NULL));
}
