/* The one table of export formats. */
#pragma once

#include <stdio.h>

#include "collector/export/stacks.h"

struct export_options {
	bool process_frames, thread_frames;
	double min_percent; /* of the total: the smallest part that is drawn */
	bool embeds_source;
	const char *capture_path;
};

enum export_trait {
	EXPORT_GZIPPED = 1,	 /* always, and not only where the file's name asks for that */
	EXPORT_ALL_METRICS = 2,	 /* profile_by_account() has every one that was measured */
	EXPORT_OWNER_FRAMES = 4, /* it takes --process-frames and --thread-frames */
	EXPORT_PAGE = 8,	 /* it takes --source, and does without any metric */
};

/* One export, from its check to its writing. */
struct export_job {
	const struct export_format *format;
	const struct profile *profile;
	const struct export_options *options;
	struct stacks *stacks; /* NULL if the format has no find_stacks() */
};

struct export_format {
	const char *name;
	const char *help;
	const char *endings; /* of the file names that imply it, with spaces between */
	unsigned traits;     /* enum export_trait */
	double min_percent;  /* the default of --min-percent; 0 if it does not take that */
	/* export_begin() calls these three in turn. Each may be NULL. */
	bool (*check)(const struct profile *profile, GError **error);
	struct stacks *(*find_stacks)(const struct profile *profile, enum tree_key key);
	double (*weigh)(const struct export_job *job); /* a weight within its limit may be 0 */
	enum tree_key key;
	/* Write errors are left in `out`. */
	void (*write)(FILE *out, const struct export_job *job);
};

/* Ends with an entry whose name is NULL. */
extern const struct export_format export_formats[];

/* By `name`, or else by the ending of `path`. Either may be NULL. */
const struct export_format *export_format_find(const char *name, const char *path, GError **error);

/* Finds the job's stacks. Fails if the format cannot be written, before a file is touched. */
bool export_begin(struct export_job *job, GError **error);
void export_job_clear(struct export_job *job);

typedef struct export_job export_job;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(export_job, export_job_clear)

/* `path` may be NULL. */
bool export_is_gzipped(const struct export_format *format, const char *path);
