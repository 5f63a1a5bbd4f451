#include "collector/daemon/memory/ranges.h"

#include "collector/base/order.h"

GArray *ranges_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct address_range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end)
{
	if (start < end)
		g_array_append_vals(ranges, &(struct address_range){ start, end }, 1);
}

static int compare_starts(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return ORDER(a->start, b->start);
}

void ranges_tidy(GArray *ranges)
{
	guint count = 0;

	g_array_sort(ranges, compare_starts);
	for (guint i = 0; i < ranges->len; i++) {
		struct address_range range = RANGE_AT(ranges, i);

		if (count && range.start <= RANGE_AT(ranges, count - 1).end)
			RANGE_AT(ranges, count - 1).end =
				MAX(RANGE_AT(ranges, count - 1).end, range.end);
		else
			RANGE_AT(ranges, count++) = range;
	}
	g_array_set_size(ranges, count);
}

void ranges_subtract(GArray *ranges, GArray *holes)
{
	ranges_tidy(ranges);
	ranges_tidy(holes);

	guint count = ranges->len;

	for (guint i = 0, next = 0; i < count; i++) {
		struct address_range rest = RANGE_AT(ranges, i);

		for (; next < holes->len && RANGE_AT(holes, next).start < rest.end; next++) {
			struct address_range hole = RANGE_AT(holes, next);

			ranges_add(ranges, rest.start, hole.start);
			rest.start = MAX(rest.start, hole.end);
			if (hole.end > rest.end)
				break;
		}
		ranges_add(ranges, rest.start, rest.end);
	}
	g_array_remove_range(ranges, 0, count);
}
