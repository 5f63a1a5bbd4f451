/* Words for the times that a profile's figures describe. Free the results with g_free(). */
#pragma once

#include "collector/analysis/profile.h"

/* The window that applies to the metric: `from 1.00 s to 2.05 s`, or NULL for the whole run. */
char *moment_window(const struct profile *profile, enum metric metric);

/* When the metric was taken, such as `at exit`. NULL for one that sums the whole run. */
char *moment_of_metric(const struct profile *profile, enum metric metric);

/* The metric's name, and its moment if it has one. */
char *moment_with_name(const struct profile *profile, enum metric metric);
