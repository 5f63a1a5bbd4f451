/* One call of prof.h, as timeline_books.c hands it to the file of its kind. */
#pragma once

#include "collector/daemon/timeline/timeline_books.h"

struct image_timeline {
	GHashTable *spans;
	GHashTable *fibers; /* by id */
	/* By tag: the time of the latest frame mark, and the alignment of a clock. */
	GHashTable *frames, *tracks;
	GHashTable *levels; /* by tag: the item of a counter's latest change in this pause */
};

/* A message, with what all kinds of them need. */
struct timeline_event {
	struct timeline_books *books;
	struct source *source;
	struct image_timeline *own;
	const struct wire_timeline *wire;
	const char *text;
	struct capture_item item; /* an instant, in the thread's fiber and zones */
};

/* Adds the item to the capture, unless a pause touches it. */
static inline void timeline_event_put(const struct timeline_event *event, enum item_kind kind,
				      struct capture_item *item)
{
	item->kind = kind;
	if (!pause_since(&event->books->ledger->pause,
			 MIN(item->start_ns, item->end_ns - item->age_ns)))
		capture_add_item(event->books->ledger->writer, item);
}
