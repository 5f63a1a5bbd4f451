/*
 * The selected part of what the program itself has put on the timeline: zones, markers, counters,
 * frames, flows, spans and tracks. collector/capture/records_timeline.h says what each kind holds.
 *
 *	struct timeline timeline;
 *	struct capture_item item;
 *
 *	timeline_begin(&timeline, selection, 1u << ITEM_ZONE | 1u << ITEM_MARKER);
 *	while (timeline_next(&timeline, &item))
 *		puts(item_name(capture, &item));
 *
 * Nothing is allocated. A thread's items come in the order in which they ended, so a zone comes
 * after those inside it. Tracks, and items of different threads, are only roughly in order.
 */
#pragma once

#include "collector/analysis/selection.h"
#include "collector/capture/items.h"

#define TIMELINE_ALL ((1u << ITEM_KINDS) - 1)

struct timeline {
	const struct selection *selection;
	uint32_t kinds, next_batch;
	struct capture_items items;
};

/* `kinds` has a bit for each enum item_kind that is wanted. */
void timeline_begin(struct timeline *timeline, const struct selection *selection, uint32_t kinds);

/*
 * Returns false after the last. An item is selected by its thread, by the zones that it lies in,
 * and if any of it is in the window; its times are not cut to that. Filters of stacks do not apply.
 */
bool timeline_next(struct timeline *timeline, struct capture_item *item);

/*
 * Tells `visit` of the levels that the selected counters were given before the window, in processes
 * that live on into it. Of dropped history, those are the last ones. With --zone there are none.
 */
void timeline_earlier_levels(const struct selection *selection,
			     void (*visit)(const struct capture_item *item, void *data),
			     void *data);

/* A bit for each enum item_kind that the capture has at all. */
uint32_t timeline_kinds(const struct capture *capture);

/* For a marker, its text. */
static inline const char *item_name(const struct capture *capture, const struct capture_item *item)
{
	return item->kind == ITEM_MARKER ? item->text : capture->tags[item->name].text;
}

/* The name of the innermost zone of an account's or an item's scope. It is empty outside any. */
static inline const char *scope_name(const struct capture *capture, uint32_t scope)
{
	return capture->tags[capture->scopes[scope].name].text;
}
