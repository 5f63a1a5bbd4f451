/* The keys `processes` and `tests` of `prof report --json`. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

void task_json_write_processes(yajl_gen json, const struct profile *profile);
void task_json_write_tests(yajl_gen json, const struct profile *profile);
