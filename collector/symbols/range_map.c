#include "collector/symbols/range_map.h"

#include <glib.h>

#include "collector/base/bisect.h"

enum { RADIX_BITS = 8, RADIX = 1 << RADIX_BITS };

void range_map_deinit(struct range_map *map)
{
	g_free(map->ranges);
	*map = (struct range_map){ 0 };
}

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value)
{
	if (start >= end)
		return;
	if (map->count == map->capacity) {
		map->capacity = MAX(16, 2 * map->capacity);
		map->ranges = g_renew(struct range, map->ranges, map->capacity);
	}
	map->ranges[map->count++] = (struct range){ .start = start, .end = end, .value = value };
}

static void sort_by_digit(const struct range *from, struct range *to, uint32_t count, int shift)
{
	uint32_t slots[RADIX + 1] = { 0 };

	for (uint32_t i = 0; i < count; i++)
		slots[(from[i].start >> shift) % RADIX + 1]++;
	for (int digit = 1; digit < RADIX; digit++)
		slots[digit] += slots[digit - 1];
	for (uint32_t i = 0; i < count; i++)
		to[slots[(from[i].start >> shift) % RADIX]++] = from[i];
}

/* A radix sort: with qsort, sorting is most of the cost of opening a large symbol table. */
static void sort_by_start(struct range_map *map)
{
	g_autofree struct range *spare = g_new(struct range, map->count);
	uint64_t varying_bits = 0;

	for (uint32_t i = 1; i < map->count; i++)
		varying_bits |= map->ranges[i].start ^ map->ranges[0].start;
	for (int shift = 0; shift < 64 && varying_bits >> shift; shift += RADIX_BITS) {
		struct range *sorted = spare;

		sort_by_digit(map->ranges, sorted, map->count, shift);
		spare = map->ranges;
		map->ranges = sorted;
	}
	map->ranges = g_renew(struct range, map->ranges, map->count);
	map->capacity = map->count;
}

static uint32_t first_holding(const struct range_map *map, uint32_t position, uint64_t address)
{
	while (position && map->ranges[position - 1].end <= address)
		position = map->ranges[position - 1].outer;
	return position;
}

void range_map_sort(struct range_map *map)
{
	sort_by_start(map);
	for (uint32_t i = 0; i < map->count; i++)
		map->ranges[i].outer = first_holding(map, i, map->ranges[i].start);
}

static const struct range *range_at(const struct range_map *map, uint32_t position)
{
	return position ? &map->ranges[position - 1] : NULL;
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
	uint32_t count = BISECT(map->count, i, map->ranges[i].start <= address);

	return range_at(map, first_holding(map, count, address));
}

const struct range *range_map_next(const struct range_map *map, const struct range *range,
				   uint64_t address)
{
	return range_at(map, first_holding(map, range->outer, address));
}
