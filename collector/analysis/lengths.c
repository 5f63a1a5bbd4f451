#include "collector/analysis/lengths.h"

#include "collector/base/order.h"

void lengths_add_slowly(struct lengths *lengths, uint64_t ns)
{
	if (ns > UINT32_MAX) {
		lengths->long_ns = lengths->long_ns ?: g_array_new(FALSE, FALSE, sizeof(ns));
		g_array_append_val(lengths->long_ns, ns);
		return;
	}
	lengths->capacity = MAX(lengths->capacity * 2, 4);
	lengths->short_ns = g_renew(uint32_t, lengths->short_ns, lengths->capacity);
	lengths->short_ns[lengths->short_count++] = (uint32_t)ns;
}

int lengths_compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return ORDER(a, b);
}

/* The value that sorting would put at `rank`. Pivots are random, so no order of input is slow. */
static uint32_t select_rank(uint32_t *values, ptrdiff_t count, ptrdiff_t rank)
{
	for (ptrdiff_t low = 0, high = count - 1; low < high;) {
		uint32_t pivot = values[low + g_random_int() % (high - low + 1)];
		ptrdiff_t left = low, right = high;

		while (left <= right) {
			while (values[left] < pivot)
				left++;
			while (values[right] > pivot)
				right--;
			if (left <= right) {
				uint32_t moved = values[left];

				values[left++] = values[right];
				values[right--] = moved;
			}
		}
		low = right < rank ? left : low;
		high = rank < left ? right : high;
	}
	return values[rank];
}

uint64_t lengths_percentile(struct lengths *lengths, unsigned percent)
{
	size_t count = lengths->short_count + (lengths->long_ns ? lengths->long_ns->len : 0);
	size_t rank = (count * percent + 99) / 100 - 1;

	if (rank < lengths->short_count)
		return select_rank(lengths->short_ns, (ptrdiff_t)lengths->short_count,
				   (ptrdiff_t)rank);
	if (!lengths->long_ns)
		return 0;
	g_array_sort(lengths->long_ns, lengths_compare);
	return g_array_index(lengths->long_ns, uint64_t, rank - lengths->short_count);
}

void lengths_clear(struct lengths *lengths)
{
	g_free(lengths->short_ns);
	g_clear_pointer(&lengths->long_ns, g_array_unref);
	*lengths = (struct lengths){ 0 };
}
