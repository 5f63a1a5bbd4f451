/* The rows of a slice stay encoded in memory, since there may be very many. */
#pragma once

#include <glib.h>

#include "collector/base/cost.h"
#include "collector/base/cursor.h"
#include "collector/capture/records.h"

struct capture_rows {
	struct cursor cursor;
	uint32_t left, account;
};

struct capture_rows capture_rows_begin(const struct capture_slice *slice);
/* Returns false after the last row. */
bool capture_rows_next(struct capture_rows *rows, struct capture_heap_row *row);

/* By how much the row has changed its account's live bytes. */
static inline int64_t row_net_bytes(const struct capture_heap_row *row)
{
	return cost_difference((int64_t)row->alloc_bytes, row->freed_bytes);
}

/* `last_account` is that of the row before it in the slice, or 0. */
void row_encode(GString *bytes, const struct capture_heap_row *row, uint32_t last_account);
