/*
 * What the processes of a test held together. A capture has each program's peak and the whole
 * tree's, so for a part of the tree this is known only between two bounds.
 */
#pragma once

#include "collector/analysis/gate/tests.h"

/* Raises the peaks in `highest` and `highest_possible` of the tests with several programs. */
void test_peaks_join(const struct profile *profile, struct test_list *list);
