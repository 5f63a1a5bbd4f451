/* Arithmetic on the figures of a capture. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/base/order.h"

/* Wraps rather than overflows, as a damaged capture may hold any figure. */
static inline int64_t cost_sum(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t cost_difference(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline void cost_add(int64_t *sum, int64_t more)
{
	*sum = cost_sum(*sum, more);
}

static inline bool cost_reaches(int64_t part, int64_t whole, double percent)
{
	return (double)part * 100 >= (double)whole * percent;
}

/* For sorting, highest first. */
static inline int cost_order(int64_t a, int64_t b)
{
	return ORDER(b, a);
}

/* From 0 to 1. */
static inline double cost_fraction(int64_t part, int64_t whole)
{
	return whole > 0 ? CLAMP((double)part / (double)whole, 0, 1) : 0;
}
