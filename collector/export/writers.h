/* The writer of each format, for their table. docs/exports.md says what each holds. */
#pragma once

#include "collector/export/formats.h"

typedef void export_writer(FILE *out, const struct export_job *job);

export_writer folded_write, pprof_write, firefox_write, chrome_write, speedscope_write;
export_writer callgrind_write, massif_write, dot_write, svg_write;

typedef double export_weigher(const struct export_job *job);

export_weigher folded_weigh, pprof_weigh, chrome_weigh, speedscope_weigh, svg_weigh;

/* Those of cpu and wait. */
struct stacks *chrome_find_stacks(const struct profile *profile, enum tree_key key);

bool chrome_check(const struct profile *profile, GError **error);
bool massif_check(const struct profile *profile, GError **error);
