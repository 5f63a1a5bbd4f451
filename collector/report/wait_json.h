/* The keys of `prof report --json` that are about waits and locks. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

/* `coverage.wait`. */
void wait_json_write_coverage(yajl_gen json, const struct profile *profile);

/* `dominant`, `waits`, `locks`, `stalls` and `lock_cycles`. A `limit` of 0 gives every row. */
void wait_json_write(yajl_gen json, const struct profile *profile, unsigned limit);
