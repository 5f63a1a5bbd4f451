#include "collector/daemon/timeline/passages.h"

/* The first is for the whole run, the second for one image. */
#define OPEN_FLOWS_MAX (1u << 20)
#define OPEN_SPANS_MAX (1u << 20)

/* A flow or a span that is under way. */
struct passage {
	uint64_t id;
	uint32_t name;
	uint32_t thread; /* of the latest point */
	uint32_t scope;
	bool has_begun; /* a flow's first point was seen */
	uint64_t first_ns, latest_ns;
};

static guint hash_passage(const void *key)
{
	const struct passage *passage = key;

	return (guint)stack_mix(stack_mix(passage->name) + passage->id);
}

static gboolean equal_passages(const void *left, const void *right)
{
	const struct passage *a = left, *b = right;

	return a->id == b->id && a->name == b->name;
}

GHashTable *passages_new(void)
{
	return g_hash_table_new_full(hash_passage, equal_passages, g_free, NULL);
}

static struct passage passage_of(const struct timeline_event *event)
{
	return (struct passage){ .id = event->wire->first,
				 .name = event->item.name,
				 .thread = event->item.thread,
				 .scope = event->item.scope,
				 .first_ns = event->item.end_ns,
				 .latest_ns = event->item.end_ns };
}

static void keep_passage(const struct timeline_event *event, GHashTable *table, guint limit,
			 const struct passage *passage)
{
	if (g_hash_table_size(table) < limit)
		g_hash_table_add(table, g_memdup2(passage, sizeof(*passage)));
	else
		timeline_books_lose(event->books, event->source->image);
}

void passages_add_flow_point(struct timeline_event *event)
{
	GHashTable *flows = event->books->flows;
	struct capture_item *item = &event->item;
	struct passage point = passage_of(event), *flow = g_hash_table_lookup(flows, &point);
	bool is_first = event->wire->event == TIMELINE_FLOW_BEGIN;
	bool is_last = event->wire->event == TIMELINE_FLOW_END;

	item->id = point.id;
	item->flags = (is_first ? ITEM_FIRST : 0) | (is_last ? ITEM_LAST : 0);
	point.has_begun = is_first;
	if (flow && !is_first) {
		item->origin = flow->thread;
		item->start_ns = MIN(flow->latest_ns, item->end_ns);
		point.first_ns = MIN(flow->first_ns, item->start_ns);
		point.has_begun = flow->has_begun;
		item->age_ns = flow->has_begun ? MAX(item->end_ns - point.first_ns, 1) : 0;
	}
	timeline_event_put(event, ITEM_FLOW, item);
	if (is_last)
		g_hash_table_remove(flows, &point);
	else if (flow)
		*flow = point;
	else
		keep_passage(event, flows, OPEN_FLOWS_MAX, &point);
}

/* `thread` is 0 if the program did not end it. */
static void put_span(struct timeline_books *books, const struct passage *span, uint32_t thread,
		     uint64_t time_ns)
{
	if (pause_since(&books->ledger->pause, span->first_ns))
		return;
	capture_add_item(books->ledger->writer,
			 &(struct capture_item){ .kind = ITEM_SPAN,
						 .flags = thread ? 0 : ITEM_UNFINISHED,
						 .thread = thread ?: span->thread,
						 .origin = span->thread,
						 .name = span->name,
						 .scope = span->scope,
						 .start_ns = span->first_ns,
						 .end_ns = MAX(time_ns, span->first_ns + 1),
						 .id = span->id });
}

void passages_add_span_point(struct timeline_event *event)
{
	GHashTable *spans = event->own->spans;
	struct passage point = passage_of(event);
	const struct passage *span = g_hash_table_lookup(spans, &point);
	bool is_end = event->wire->event == TIMELINE_SPAN_END;

	if (span) {
		put_span(event->books, span, is_end ? point.thread : 0, point.first_ns);
		g_hash_table_remove(spans, &point);
	} else if (is_end && !event->books->lost_events) {
		timeline_books_note_stray(event->books, event->source->image);
	}
	if (!is_end)
		keep_passage(event, spans, OPEN_SPANS_MAX, &point);
}

void passages_end_spans(struct timeline_books *books, GHashTable *spans, uint64_t time_ns)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, spans);
	for (void *span; g_hash_table_iter_next(&iterator, &span, NULL);)
		put_span(books, span, 0, time_ns);
}

void passages_note_needs(GHashTable *passages, struct needs *needs)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, passages);
	for (struct passage *passage; g_hash_table_iter_next(&iterator, (void **)&passage, NULL);)
		indexes_add(needs->threads, passage->thread);
}
