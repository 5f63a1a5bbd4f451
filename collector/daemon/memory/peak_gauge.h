/*
 * Peak gauge: tells from the readings of one process, or of the tree, when a scan of its pages
 * would be worth more than the best so far, and keeps that one.
 */
#pragma once

#include "collector/daemon/memory/page_scan.h"

/* Why a scan is due, from the least pressing to the most. */
enum scan_urge {
	URGE_NONE,
	URGE_GROWING, /* it is well above the best scan */
	URGE_RESTING, /* it has stopped growing, or has long been as high with other contents */
	URGE_TURNING, /* its books have begun to fall, a good step above the best scan */
	URGE_WAITING, /* a thread waits to give memory back, or to end */
};

struct gauge_reading {
	uint64_t time_ns;
	uint64_t resident_bytes;
	uint64_t booked_bytes; /* live and mapped */
	uint64_t live_bytes;
	enum scan_wish wish;
};

/* Starts from zeroes. */
struct peak_gauge {
	struct gauge_reading latest, steady; /* the second is the first since a clear change */
	uint64_t booked_high_bytes;	     /* since the last scan */
	uint64_t live_high_bytes, resident_at_live_high;
	/* The highest reading that has had a scan, and the latest such. */
	uint64_t scanned_bytes;
	struct gauge_reading scanned;

	struct page_split best;
	uint64_t best_live_bytes, resident_with_best_heap;
	uint64_t highest_bytes; /* of any split */
	bool is_saved;
};

enum scan_urge peak_gauge_read(struct peak_gauge *gauge, struct gauge_reading reading);

/* Takes over the split of the latest reading, and keeps it if it is the best. */
void peak_gauge_offer(struct peak_gauge *gauge, struct page_split *split);

/* Says whether the peak may have been above the best split, and all readings. */
void peak_gauge_doubt(struct peak_gauge *gauge, bool may_miss_peak);

/* `image` is 0 for the tree. */
void peak_gauge_save(struct peak_gauge *gauge, struct capture_writer *writer, uint32_t image);

/* As if the latest reading were the first. */
void peak_gauge_restart(struct peak_gauge *gauge);
void peak_gauge_note_needs(const struct peak_gauge *gauge, struct needs *needs);
