#include "collector/capture/pool_view.h"

#include "collector/base/bisect.h"

struct pool_view {
	struct capture capture;
	struct capture_run run;
};

static uint32_t count_slices_up_to(const struct capture *capture, uint32_t pool)
{
	return BISECT(capture->pool_slice_count, i, capture->pool_slices[i].pool <= pool);
}

struct capture *pool_view_new(const struct capture *capture, uint32_t pool)
{
	struct pool_view *view = g_new(struct pool_view, 1);
	uint32_t first = count_slices_up_to(capture, pool - 1);

	*view = (struct pool_view){ *capture, *capture->run };
	/* Pools are never sampled. */
	view->run.sample_bytes = 0;
	view->capture.run = &view->run;
	view->capture.viewed_pool = pool;
	view->capture.slices = capture->pool_slices + first;
	view->capture.slice_count = count_slices_up_to(capture, pool) - first;
	/* Snapshots are of the memory beneath. */
	view->capture.snapshot_count = 1;
	return &view->capture;
}
