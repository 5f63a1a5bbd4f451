/* The `leaks` key of `prof report --json`. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

void leak_json_write(yajl_gen json, const struct profile *profile, unsigned limit);
