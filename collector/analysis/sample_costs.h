/* Turns a capture's samples and stretches into the metrics of their events, in one pass. */
#pragma once

#include "collector/analysis/profile.h"

/* Adds to the profile's sites, threads and total, and fills in its samplings. */
void sample_costs_add(struct profile *profile);
