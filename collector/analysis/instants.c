#include "collector/analysis/instants.h"

/* Which images were part of the tree's heap at the start of a slice. */
static bool *counted_before(const struct capture *capture, uint32_t end)
{
	bool *counted = g_new0(bool, capture->image_count);

	for (const struct capture_slice *slice = capture->slices; slice < capture->slices + end;
	     slice++)
		for (uint32_t i = 0; i < slice->image_count; i++)
			counted[slice->images[i].image] = slice->images[i].counted_at_end;
	return counted;
}

static struct peak peak_at(const struct selection *selection, uint32_t process, struct cut cut)
{
	if (cut.point == CUT_AT_SLICE_START)
		return (struct peak){ process, selection->from.ns, selection->to.ns };

	const struct capture_slice *slice = &selection->capture->slices[cut.slice];

	return (struct peak){ process, slice->start_ns, slice->end_ns };
}

static struct peak cut_at_tree_peak(const struct selection *selection, struct image_cuts *cuts)
{
	const struct capture *capture = selection->capture;
	struct cut cut = { selection->from.slice, CUT_AT_SLICE_START };

	for (uint32_t i = selection->from.slice; i < selection->to.slice; i++)
		if (cut.point == CUT_AT_SLICE_START ||
		    capture->slices[i].peak_bytes > capture->slices[cut.slice].peak_bytes)
			cut = (struct cut){ i, CUT_AT_TREE_PEAK };

	g_autofree bool *counted = counted_before(capture, cut.slice);

	if (cut.point == CUT_AT_TREE_PEAK) {
		const struct capture_slice *slice = &capture->slices[cut.slice];

		for (uint32_t i = 0; i < slice->image_count; i++)
			counted[slice->images[i].image] = slice->images[i].counted_at_peak;
	}
	for (uint32_t i = 1; i < capture->image_count; i++)
		if (counted[i])
			cuts[i].peak = cut;
	return peak_at(selection, 0, cut);
}

static void cut_at_own_peaks(const struct selection *selection, struct image_cuts *cuts)
{
	const struct capture *capture = selection->capture;
	struct highest {
		uint32_t image;
		struct cut cut;
		uint64_t bytes;
	};
	g_autofree struct highest *by_process = g_new0(struct highest, capture->process_count);
	g_autofree bool *counted = counted_before(capture, selection->from.slice);

	/* A process that does nothing in the window stays as it was when the window opened. */
	for (uint32_t i = 1; i < capture->image_count; i++)
		if (counted[i] && selection->images[i])
			by_process[capture->images[i].process] = (struct highest){
				i, { selection->from.slice, CUT_AT_SLICE_START }, 0
			};
	for (uint32_t slice = selection->from.slice; slice < selection->to.slice; slice++) {
		for (uint32_t i = 0; i < capture->slices[slice].image_count; i++) {
			const struct capture_heap_image *entry = &capture->slices[slice].images[i];
			struct highest *highest =
				&by_process[capture->images[entry->image].process];

			if (selection->images[entry->image] && entry->peak_bytes > highest->bytes)
				*highest = (struct highest){ entry->image,
							     { slice, CUT_AT_IMAGE_PEAK },
							     entry->peak_bytes };
		}
	}
	for (uint32_t i = 1; i < capture->process_count; i++)
		cuts[by_process[i].image].own_peak = by_process[i].cut;
}

static void cut_at_image_peaks(const struct selection *selection, struct image_cuts *cuts)
{
	const struct capture *capture = selection->capture;
	g_autofree uint64_t *heights = g_new0(uint64_t, capture->image_count);
	g_autofree bool *counted = counted_before(capture, selection->from.slice);

	for (uint32_t i = 1; i < capture->image_count; i++)
		if (counted[i])
			cuts[i].image_peak.slice = selection->from.slice;
	for (uint32_t slice = selection->from.slice; slice < selection->to.slice; slice++) {
		for (uint32_t i = 0; i < capture->slices[slice].image_count; i++) {
			const struct capture_heap_image *entry = &capture->slices[slice].images[i];

			if (entry->peak_bytes > heights[entry->image]) {
				heights[entry->image] = entry->peak_bytes;
				cuts[entry->image].image_peak =
					(struct cut){ slice, CUT_AT_IMAGE_PEAK };
			}
		}
	}
}

static struct peak adopt_own_peak(const struct selection *selection, struct image_cuts *cuts)
{
	const struct capture *capture = selection->capture;
	struct cut found = { 0 };
	uint32_t process = 0;

	for (uint32_t i = 1; i < capture->image_count; i++) {
		cuts[i].peak = cuts[i].own_peak;
		if (selection->images[i])
			process = capture->images[i].process;
		if (cuts[i].peak.point != CUT_AT_SLICE_START)
			found = cuts[i].peak;
	}
	return peak_at(selection, process, found);
}

static void cut_at_live_border(const struct selection *selection, struct image_cuts *cuts)
{
	const struct capture *capture = selection->capture;
	g_autofree bool *counted = counted_before(capture, selection->live.slice);

	for (uint32_t i = 1; i < capture->image_count; i++)
		if (counted[i] || !selection->has_live_border)
			cuts[i].live.slice = selection->live.slice;
}

struct image_cuts *instants_find(const struct selection *selection, struct peak *peak)
{
	struct image_cuts *cuts = g_new0(struct image_cuts, selection->capture->image_count);
	bool one_process = selection->process_count == 1 &&
			   (selection->filter->processes || selection->capture->process_count == 2);

	cut_at_own_peaks(selection, cuts);
	cut_at_image_peaks(selection, cuts);
	cut_at_live_border(selection, cuts);
	*peak = one_process ? adopt_own_peak(selection, cuts) : cut_at_tree_peak(selection, cuts);
	return cuts;
}
