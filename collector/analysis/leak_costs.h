/* What the scans at exit found in the selected programs, once suppressions have been applied. */
#pragma once

#include "collector/analysis/sites.h"
#include "collector/analysis/suppressions.h"

struct profile;

struct leak_tally {
	int64_t blocks, bytes;
};

struct leak_site {
	struct site site;
	struct leak_tally direct, indirect;
	uint32_t node; /* the stack that leaked the most here */
	uint64_t node_bytes;
};

struct leak_view {
	struct leak_tally direct, indirect, reachable, suppressed;
	struct leak_tally *by_suppression; /* as in the query; one without blocks is unused */
	/* By entry of the capture's verdicts: whether it is a leak that is not suppressed. */
	bool *is_leak;
	uint32_t *scans; /* by image: its entry, or 0 */
	bool *stopovers; /* by image */
	/* By process: its last image, and the gap that best says why it was not entered, or 0. */
	uint32_t *last_images, *gaps;
};

/* Adds leaked-allocs and leaked-bytes to the profile, and fills in its view. */
void leak_costs_add(struct profile *profile);
void leak_view_clear(struct leak_view *view);

/* Whether the image is selected, and is more than a fork on its way to an exec. */
bool leaks_are_expected(const struct profile *profile, uint32_t image);
bool leaks_are_known(const struct profile *profile, uint32_t image);
/* Whether it was scanned, but with so many roots that a stale pointer may hide a leak. */
bool leaks_may_be_missed(const struct profile *profile, uint32_t image);
/* Why they are not known, as a clause. */
const char *leaks_why_unknown(const struct profile *profile, uint32_t image);
/* The same for the whole selection. */
const char *leaks_why_not_measured(const struct profile *profile);

/* Of struct leak_site: those with direct leaks first, and then the largest. */
GArray *leaks_rank_sites(const struct profile *profile);
