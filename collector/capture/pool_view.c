#include "collector/capture/pool_view.h"

struct pool_view {
	struct capture capture;
	struct capture_run run;
	struct capture_slice slices[];
};

struct capture *pool_view_new(const struct capture *capture, uint32_t pool)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < capture->pool_slice_count; i++)
		count += capture->pool_slices[i].pool == pool;

	struct pool_view *view = g_malloc(sizeof(*view) + count * sizeof(*view->slices));

	/* Pools are never sampled. */
	view->run = *capture->run;
	view->run.sample_bytes = 0;
	view->capture = *capture;
	view->capture.run = &view->run;
	view->capture.viewed_pool = pool;
	view->capture.slices = view->slices;
	view->capture.slice_count = 0;
	/* Snapshots are of the memory beneath. */
	view->capture.snapshot_count = 1;
	for (uint32_t i = 0; i < capture->pool_slice_count; i++)
		if (capture->pool_slices[i].pool == pool)
			view->slices[view->capture.slice_count++] = capture->pool_slices[i];
	return &view->capture;
}
