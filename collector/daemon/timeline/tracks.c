#include "collector/daemon/timeline/tracks.h"

#define SECOND_NS 1000000000
/* A century, which no span lasts. */
#define SPAN_MAX_NS ((__int128)SECOND_NS << 31)

/* A track's clock read `ticks` at `time_ns`. */
struct alignment {
	uint64_t ticks, ticks_per_second;
	int64_t time_ns;
};

void tracks_align(const struct timeline_event *event)
{
	struct alignment alignment = { event->wire->first, event->wire->second ?: SECOND_NS,
				       (int64_t)event->item.end_ns };

	g_hash_table_insert(event->own->tracks, GUINT_TO_POINTER(event->item.name),
			    g_memdup2(&alignment, sizeof(alignment)));
}

static __int128 track_ns(const struct alignment *clock, uint64_t from, uint64_t to)
{
	return (__int128)(int64_t)(to - from) * SECOND_NS / (__int128)clock->ticks_per_second;
}

void tracks_add_span(struct timeline_event *event)
{
	struct capture_item *item = &event->item;
	struct alignment monotonic = { event->books->ledger->clock.start_ns, SECOND_NS, 0 };
	const struct alignment *clock =
		g_hash_table_lookup(event->own->tracks, GUINT_TO_POINTER(event->source->track)) ?:
			&monotonic;
	__int128 start_ns = clock->time_ns + track_ns(clock, clock->ticks, event->wire->first);
	__int128 length_ns = track_ns(clock, event->wire->first, event->wire->second);

	item->track = event->source->track;
	if (!item->track)
		return;
	if (length_ns < 0 || length_ns > SPAN_MAX_NS)
		return timeline_books_note_stray(event->books, event->source->image);
	/* A span is reported once it is over, so one that ends much later is in the wrong place. */
	if (start_ns < 0 || start_ns + length_ns > item->end_ns + SECOND_NS) {
		item->flags = ITEM_UNALIGNED;
		start_ns = MAX(item->end_ns - length_ns, 0);
	}
	item->start_ns = (uint64_t)start_ns;
	item->end_ns = (uint64_t)(start_ns + length_ns);
	timeline_event_put(event, ITEM_TRACK, item);
}
