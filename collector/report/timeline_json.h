/* The keys of `prof report --json` for what the program has put on the timeline. */
#pragma once

#include "collector/analysis/profile.h"
#include "collector/report/json_writer.h"

/* A `limit` of 0 writes every row. */
void timeline_json_write(yajl_gen json, const struct profile *profile, unsigned limit);
