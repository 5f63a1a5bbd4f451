/* dump_stacks CAPTURE: each account's count of allocations, and its addresses from the inside out.
 */
#include <stdio.h>

#include "collector/capture/reader.h"

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(capture) capture = capture_open(argv[argc - 1], &error);

	if (!capture) {
		fprintf(stderr, "%s\n", error->message);
		return 2;
	}

	g_autofree uint64_t *counts = g_new0(uint64_t, capture->account_count);
	struct capture_heap_row row;

	for (uint32_t i = 0; i < capture->slice_count; i++)
		for (struct capture_rows rows = capture_rows_begin(&capture->slices[i]);
		     capture_rows_next(&rows, &row);)
			counts[row.account] += row.allocs;
	for (uint32_t i = 1; i < capture->account_count; i++) {
		printf("%lu", counts[i]);
		for (uint32_t node = capture->accounts[i].node; node;
		     node = capture->nodes[node].parent)
			printf(" %lx", capture->frames[capture->nodes[node].frame].address + 1);
		putchar('\n');
	}
	return 0;
}
