/* Turns a capture's samples and stretches into the metrics of their events, in one pass. */
#pragma once

#include "collector/analysis/profile.h"

/* Adds to the profile's sites, threads and total, and fills in its samplings. */
void sample_costs_add(struct profile *profile);

/* Whether the account's samples are sums of what no real sample shows. */
static inline bool sample_account_is_rest(const struct capture *capture, uint32_t account)
{
	enum capture_frame_kind kind = stack_kind(capture, capture->accounts[account].node);

	return kind == CAPTURE_FRAME_UNSAMPLED || kind == CAPTURE_FRAME_KERNEL;
}

/* The stretch in which such a sum built up. `booked_ns` is its account's and event's, from 0. */
struct capture_stretch sample_rest_stretch(const struct selection *selection,
					   const struct capture_sample *sample,
					   uint64_t *booked_ns);
