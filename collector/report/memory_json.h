/* The keys of the JSON report on resident memory. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

/* The key `memory`. A `limit` of 0 lists every site. */
void memory_json_write(yajl_gen json, const struct profile *profile, unsigned limit);
