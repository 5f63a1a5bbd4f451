#include "collector/analysis/timeline.h"

void timeline_begin(struct timeline *timeline, const struct selection *selection, uint32_t kinds)
{
	timeline->selection = selection;
	timeline->kinds = kinds;
	timeline->next_batch = 0;
	timeline->items.cursor = cursor_over("", 0);
}

/* An instant on a border is inside, so that a window has the markers that it is named by. */
static bool meets_window(const struct selection *selection, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t from_ns = selection->exact_from_ns, to_ns = selection->exact_to_ns;

	if (to_ns == selection->duration_ns)
		to_ns = UINT64_MAX;
	return start_ns == end_ns ? start_ns >= from_ns && start_ns <= to_ns :
				    end_ns > from_ns && start_ns < to_ns;
}

static bool enter_next_batch(struct timeline *timeline)
{
	const struct selection *selection = timeline->selection;

	while (timeline->next_batch < selection->capture->batch_count) {
		const struct capture_batch *batch =
			&selection->capture->batches[timeline->next_batch++];

		if (batch->kinds & timeline->kinds && batch->end_ns >= selection->exact_from_ns &&
		    (batch->start_ns <= selection->exact_to_ns ||
		     selection->exact_to_ns == selection->duration_ns)) {
			capture_items_begin(&timeline->items, batch);
			return true;
		}
	}
	return false;
}

bool timeline_next(struct timeline *timeline, struct capture_item *item)
{
	const struct selection *selection = timeline->selection;

	do {
		while (capture_items_next(&timeline->items, item))
			if (timeline->kinds & 1u << item->kind &&
			    (!item->thread || selection->threads[item->thread] ||
			     (item->origin && selection->threads[item->origin])) &&
			    selection->scopes[item->scope] &&
			    meets_window(selection, item->start_ns, item->end_ns))
				return true;
	} while (enter_next_batch(timeline));
	return false;
}

static bool lives_into_window(const struct selection *selection, uint32_t thread)
{
	const struct capture *capture = selection->capture;
	const struct capture_process *process =
		&capture->processes[thread_process(capture, thread)];

	return !process->ended || process->end_ns >= selection->exact_from_ns;
}

void timeline_earlier_levels(const struct selection *selection,
			     void (*visit)(const struct capture_item *item, void *data), void *data)
{
	struct selection before = *selection;
	struct timeline timeline;
	struct capture_item item;

	if (!selection->exact_from_ns || selection->filter->zones)
		return;
	for (uint32_t i = 1; i < selection->capture->tally_count; i++) {
		const struct capture_tally *tally = &selection->capture->tallies[i];

		item = (struct capture_item){ .kind = ITEM_COUNTER,
					      .thread = tally->thread,
					      .name = tally->name,
					      .end_ns = tally->worst.end_ns,
					      .level = tally->worst.level };
		if (tally->kind == ITEM_COUNTER && tally->count &&
		    selection->threads[item.thread] && item.end_ns < selection->exact_from_ns &&
		    lives_into_window(selection, item.thread))
			visit(&item, data);
	}
	before.exact_from_ns = 0;
	before.exact_to_ns = selection->exact_from_ns - 1;
	timeline_begin(&timeline, &before, 1u << ITEM_COUNTER);
	while (timeline_next(&timeline, &item))
		if (lives_into_window(selection, item.thread))
			visit(&item, data);
}

uint32_t timeline_kinds(const struct capture *capture)
{
	uint32_t kinds = 0;

	for (uint32_t i = 0; i < capture->batch_count; i++)
		kinds |= capture->batches[i].kinds;
	for (uint32_t i = 1; i < capture->tally_count; i++)
		if (capture->tallies[i].kind < ITEM_KINDS)
			kinds |= 1u << capture->tallies[i].kind;
	return kinds;
}
