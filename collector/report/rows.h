/* The limit on a table's rows, in text and JSON alike. */
#pragma once

#include <glib.h>

/* A `limit` of 0 shows every row. */
static inline unsigned rows_within(unsigned count, unsigned limit)
{
	return limit ? MIN(count, limit) : count;
}
