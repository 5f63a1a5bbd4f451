/* Lengths of time, kept for their exact percentiles: 4 bytes for each that is under 4 s. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* It starts as all zero. */
struct lengths {
	uint32_t *short_ns;
	size_t short_count, capacity;
	GArray *long_ns; /* of uint64_t, or NULL */
};

void lengths_add_slowly(struct lengths *lengths, uint64_t ns);

static inline void lengths_add(struct lengths *lengths, uint64_t ns)
{
	if (ns <= UINT32_MAX && lengths->short_count < lengths->capacity)
		lengths->short_ns[lengths->short_count++] = (uint32_t)ns;
	else
		lengths_add_slowly(lengths, ns);
}

/* The least length that `percent` of all do not exceed; 0 if there is none. */
uint64_t lengths_percentile(struct lengths *lengths, unsigned percent);

void lengths_clear(struct lengths *lengths);

/* For sorting uint64_t, lowest first. */
int lengths_compare(const void *left, const void *right);
