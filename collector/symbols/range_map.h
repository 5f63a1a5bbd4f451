/* Range map: which of many address ranges, nested or overlapping, hold an address. */
#pragma once

#include <stdint.h>

struct range {
	uint64_t start, end;
	uint32_t value;
	uint32_t outer; /* private: 1 + index of an earlier range that holds `start`, or 0 */
};

/* Start from zeroes, add, sort once, then look up. */
struct range_map {
	struct range *ranges;
	uint32_t count, capacity;
};

void range_map_deinit(struct range_map *map);

/* An empty or reversed range is dropped. */
void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value);
void range_map_sort(struct range_map *map);

/* The range that starts last among those that hold `address`, or NULL. */
const struct range *range_map_find(const struct range_map *map, uint64_t address);

/* The next one outwards from `range`, or NULL. */
const struct range *range_map_next(const struct range_map *map, const struct range *range,
				   uint64_t address);
