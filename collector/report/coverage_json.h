/* The key `coverage` of `prof report --json`. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

void coverage_json_write(yajl_gen json, const struct profile *profile);
