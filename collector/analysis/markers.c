#include "collector/analysis/markers.h"

#include "collector/analysis/lengths.h"
#include "collector/analysis/timeline.h"

static int compare_sums(const void *left, const void *right)
{
	return lengths_compare(&((const struct marker_sum *)left)->first_ns,
			       &((const struct marker_sum *)right)->first_ns);
}

GArray *markers_add_up(const struct selection *selection)
{
	GArray *sums = g_array_new(FALSE, FALSE, sizeof(struct marker_sum));
	g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
	struct timeline timeline;
	struct capture_item item;
	uint64_t latest_ns = 0;
	bool is_in_order = true;

	timeline_begin(&timeline, selection, 1u << ITEM_MARKER);
	while (timeline_next(&timeline, &item)) {
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, item.text));

		if (!number) {
			g_array_append_vals(
				sums, &(struct marker_sum){ item.text, UINT64_MAX, .count = 0 }, 1);
			g_hash_table_insert(numbers, (void *)item.text,
					    GUINT_TO_POINTER(number = sums->len));
		}

		struct marker_sum *sum = &g_array_index(sums, struct marker_sum, number - 1);

		if (item.end_ns < sum->first_ns) {
			sum->first_ns = item.end_ns;
			sum->thread = item.thread;
		}
		sum->last_ns = MAX(sum->last_ns, item.end_ns);
		sum->count++;
		is_in_order &= item.end_ns >= latest_ns;
		latest_ns = item.end_ns;
	}
	if (!is_in_order)
		g_array_sort(sums, compare_sums);
	return sums;
}
