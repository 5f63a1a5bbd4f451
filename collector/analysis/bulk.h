/*
 * A capture shares the callers of its stacks, and some outputs repeat them for each stack. Those
 * grow with the square of a recursion's depth, and so are weighed before they are written.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The most bytes that captures of that size may become. */
static inline double bulk_limit(uint64_t file_bytes)
{
	return 0x1p31 + 1024 * (double)file_bytes;
}

/* Fails above that. `advice` says what to do instead. */
bool bulk_check(double bytes, uint64_t file_bytes, const char *advice, GError **error);
