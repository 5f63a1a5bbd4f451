/* Sets of addresses, as arrays of struct address_range. */
#pragma once

#include <glib.h>

#include "protocol/tree.h"

#define RANGE_AT(ranges, index) g_array_index(ranges, struct address_range, index)

static inline bool range_holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

GArray *ranges_new(void);
/* In any order. An empty or reversed range adds nothing. */
void ranges_add(GArray *ranges, uint64_t start, uint64_t end);
/* Puts them in order, and joins those that touch. */
void ranges_tidy(GArray *ranges);
/* Tidies both. */
void ranges_subtract(GArray *ranges, GArray *holes);
