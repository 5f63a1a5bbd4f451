/* Turns a capture's heap rows into the heap metrics, in one pass. */
#pragma once

#include "collector/analysis/profile.h"

/* Starts the profile's sites, accounts, threads and total, and fills in its heap figures. */
void heap_costs_add(struct profile *profile);
/* Only `sites`, `total`, `peak` and `levels`, at no cost for the stacks that have no rows. */
void heap_costs_add_sites(struct profile *profile);
