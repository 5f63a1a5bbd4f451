#include "collector/daemon/memory/peak_gauge.h"

#define MS UINT64_C(1000000)
#define REST_NS (8 * MS)
#define LONG_REST_NS (100 * MS)
/* As shares of the resident size. Less than the first is noise, and the second is as high. */
#define NOISE_SHARE 128
#define SAME_HEIGHT_SHARE 40
#define OTHER_CONTENTS_SHARE 32
#define STEP_SHARE 8
#define GROWTH_SHARE 4
/* Only one scan comes at the end, so it is worth making for little. */
#define LAST_STEP_SHARE 512
/* Holes this large on average are what is left when a program has freed everything. */
#define BARE_HOLE_BYTES (1u << 20)

static bool differ(uint64_t a, uint64_t b, uint64_t by)
{
	return MAX(a, b) - MIN(a, b) > by;
}

static bool is_above(uint64_t bytes, uint64_t other_bytes, unsigned share)
{
	return bytes > other_bytes + other_bytes / share;
}

enum scan_urge peak_gauge_read(struct peak_gauge *gauge, struct gauge_reading reading)
{
	uint64_t bytes = reading.resident_bytes, noise = bytes / NOISE_SHARE;
	/* Much was freed and stays resident, so what pins it may be part of the coming peak. */
	bool has_settled =
		reading.live_bytes == gauge->latest.live_bytes &&
		gauge->live_high_bytes > reading.live_bytes + bytes / 2 &&
		gauge->scanned.live_bytes > reading.live_bytes + bytes / OTHER_CONTENTS_SHARE;

	gauge->latest = reading;
	if (differ(bytes, gauge->steady.resident_bytes, noise) ||
	    differ(reading.booked_bytes, gauge->steady.booked_bytes, noise))
		gauge->steady = reading;
	gauge->booked_high_bytes = MAX(gauge->booked_high_bytes, reading.booked_bytes);
	gauge->live_high_bytes = MAX(gauge->live_high_bytes, reading.live_bytes);
	if (!is_above(gauge->live_high_bytes, reading.live_bytes, SAME_HEIGHT_SHARE))
		gauge->resident_at_live_high = bytes;
	if (!differ(reading.live_bytes, gauge->best_live_bytes, gauge->best_live_bytes / 4))
		gauge->resident_with_best_heap = bytes;

	uint64_t rest_ns = reading.time_ns - gauge->steady.time_ns;
	bool is_higher = is_above(bytes, gauge->scanned_bytes, SAME_HEIGHT_SHARE);
	bool is_other =
		!is_above(gauge->scanned_bytes, bytes, SAME_HEIGHT_SHARE) &&
		differ(reading.live_bytes, gauge->scanned.live_bytes, bytes / OTHER_CONTENTS_SHARE);
	bool is_last_due = is_other || is_above(bytes, gauge->scanned_bytes, LAST_STEP_SHARE);

	if (reading.wish == SCAN_BEFORE_END ? is_last_due : reading.wish && is_higher)
		return URGE_WAITING;
	if (is_higher && has_settled)
		return URGE_TURNING;
	if (is_higher && gauge->booked_high_bytes - reading.booked_bytes > noise)
		return is_above(bytes, gauge->scanned_bytes, STEP_SHARE) ? URGE_TURNING :
									   URGE_RESTING;
	if ((is_higher && rest_ns >= REST_NS) || (is_other && rest_ns >= LONG_REST_NS))
		return URGE_RESTING;
	return is_above(bytes, gauge->scanned_bytes, GROWTH_SHARE) ? URGE_GROWING : URGE_NONE;
}

/* A program that frees its heap on the way out is still as large, which says nothing about why. */
static bool is_torn_down(const struct peak_gauge *gauge, const struct page_split *split)
{
	uint64_t free_bytes = 0, holes = 1;

	for (guint i = 0; i < split->holdings->len; i++) {
		struct capture_holding holding =
			g_array_index(split->holdings, struct capture_holding, i);

		if (holding.kind == CAPTURE_HOLDING_PINNED ||
		    holding.kind == CAPTURE_HOLDING_KEPT) {
			free_bytes += holding.bytes;
			holes += holding.count;
		}
	}
	return gauge->latest.wish == SCAN_BEFORE_END && free_bytes > split->bytes / 4 &&
	       free_bytes / holes > BARE_HOLE_BYTES &&
	       !is_above(gauge->latest.resident_bytes, gauge->resident_at_live_high, STEP_SHARE);
}

static uint64_t pinned_bytes(const struct page_split *split)
{
	uint64_t bytes = 0;

	for (guint i = 0; split->holdings && i < split->holdings->len; i++)
		if (g_array_index(split->holdings, struct capture_holding, i).kind ==
		    CAPTURE_HOLDING_PINNED)
			bytes += g_array_index(split->holdings, struct capture_holding, i).bytes;
	return bytes;
}

/* The blocks that pinned memory at the best scan were live up to this height, and are now freed. */
static bool has_lost_pins(const struct peak_gauge *gauge, const struct page_split *split)
{
	return gauge->latest.wish == SCAN_BEFORE_END &&
	       gauge->latest.live_bytes < gauge->best_live_bytes / 2 &&
	       !is_above(gauge->latest.resident_bytes, gauge->resident_with_best_heap,
			 STEP_SHARE) &&
	       pinned_bytes(&gauge->best) > split->bytes / 4 &&
	       pinned_bytes(split) < split->bytes / SAME_HEIGHT_SHARE;
}

/* Gives what is now merely kept back to the sites that pinned it. */
static void restore_pins(const GArray *earlier, GArray *holdings)
{
	for (guint i = 0, count = holdings->len; i < count; i++) {
		struct capture_holding kept = g_array_index(holdings, struct capture_holding, i);

		for (guint j = 0; kept.kind == CAPTURE_HOLDING_KEPT && j < earlier->len; j++) {
			struct capture_holding pin =
				g_array_index(earlier, struct capture_holding, j);

			if (pin.kind != CAPTURE_HOLDING_PINNED || pin.image != kept.image ||
			    !kept.bytes)
				continue;
			pin.bytes = MIN(pin.bytes, kept.bytes);
			kept.bytes -= pin.bytes;
			g_array_append_val(holdings, pin);
		}
		g_array_index(holdings, struct capture_holding, i) = kept;
	}
}

void peak_gauge_offer(struct peak_gauge *gauge, struct page_split *split)
{
	bool has_fair_one = gauge->best.bytes >= split->bytes / 2;

	gauge->scanned = gauge->latest;
	gauge->scanned_bytes = MAX(gauge->scanned_bytes, gauge->latest.resident_bytes);
	gauge->booked_high_bytes = gauge->latest.booked_bytes;
	if (has_lost_pins(gauge, split))
		restore_pins(gauge->best.holdings, split->holdings);
	if (is_above(gauge->highest_bytes, split->bytes, SAME_HEIGHT_SHARE) ||
	    (has_fair_one && is_torn_down(gauge, split)))
		return;
	page_split_clear(&gauge->best);
	gauge->best = *split;
	gauge->best_live_bytes = gauge->latest.live_bytes;
	gauge->resident_with_best_heap = gauge->latest.resident_bytes;
	gauge->highest_bytes = MAX(gauge->highest_bytes, split->bytes);
	gauge->is_saved = false;
	split->holdings = NULL;
}

void peak_gauge_doubt(struct peak_gauge *gauge, bool may_miss_peak)
{
	if (may_miss_peak == !(gauge->best.flags & CAPTURE_SNAPSHOT_MAY_MISS_PEAK)) {
		gauge->best.flags ^= CAPTURE_SNAPSHOT_MAY_MISS_PEAK;
		gauge->is_saved = false;
	}
}

void peak_gauge_save(struct peak_gauge *gauge, struct capture_writer *writer, uint32_t image)
{
	if (gauge->best.holdings && !gauge->is_saved)
		capture_add_holdings(writer,
				     (struct capture_snapshot){ CAPTURE_SUBJECT_RESIDENT, image,
								gauge->best.time_ns,
								.flags = gauge->best.flags },
				     gauge->best.holdings);
	gauge->is_saved = true;
}

void peak_gauge_restart(struct peak_gauge *gauge)
{
	page_split_clear(&gauge->best);
	*gauge = (struct peak_gauge){ .latest = gauge->latest, .steady = gauge->steady };
}

void peak_gauge_note_needs(const struct peak_gauge *gauge, struct needs *needs)
{
	for (guint i = 0; gauge->best.holdings && i < gauge->best.holdings->len; i++) {
		struct capture_holding holding =
			g_array_index(gauge->best.holdings, struct capture_holding, i);

		indexes_add(needs->images, holding.image);
		indexes_add(needs->accounts, holding.account);
	}
}
