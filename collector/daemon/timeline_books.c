#include "collector/daemon/timeline_books.h"

#include "collector/daemon/zones.h"

#define SECOND_NS 1000000000
/* A century, which no span lasts. */
#define SPAN_MAX_NS ((__int128)SECOND_NS << 31)

/* A flow or a span that is under way. */
struct passage {
	uint64_t id;
	uint32_t name;
	uint32_t thread; /* of the latest point */
	uint32_t scope;
	bool has_begun; /* a flow's first point was seen */
	uint64_t first_ns, latest_ns;
};

/* A track's clock read `ticks` at `time_ns`. */
struct alignment {
	uint64_t ticks, ticks_per_second;
	int64_t time_ns;
};

struct image_timeline {
	GHashTable *spans;
	GHashTable *fibers; /* by id */
	/* By tag: the time of the latest frame mark, and struct alignment. */
	GHashTable *frames, *tracks;
	GHashTable *levels; /* by tag: the item of a counter's latest change in this pause */
};

/* A message, with what all kinds of them need. */
struct event {
	struct timeline_books *books;
	struct source *source;
	struct image_timeline *own;
	const struct wire_timeline *wire;
	const char *text;
	struct capture_item item; /* an instant, in the thread's fiber and zones */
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

static GHashTable *passages_new(void)
{
	return g_hash_table_new_full(hash_passage, equal_passages, g_free, NULL);
}

static guint hash_id(const void *key)
{
	return (guint)stack_mix((uintptr_t)key);
}

struct timeline_books *timeline_books_new(struct ledger *ledger, struct processes *processes)
{
	struct timeline_books *books = g_new0(struct timeline_books, 1);

	books->ledger = ledger;
	books->processes = processes;
	books->accounts = stack_table_new();
	books->flows = passages_new();
	tags_init(&books->tags, ledger->writer);
	return books;
}

void timeline_books_free(struct timeline_books *books)
{
	tags_deinit(&books->tags);
	g_hash_table_unref(books->flows);
	g_free(books->accounts.slots);
	g_free(books);
}

void timeline_books_lose(struct timeline_books *books, const struct image *image)
{
	books->lost_events++;
	process_add_gap(books->processes, image->process, OBSTACLE_TIMELINE_LIMIT);
}

void timeline_books_note_stray(struct timeline_books *books, const struct image *image)
{
	/* It may end what its parent began, or what it did itself before prof_start(). */
	if (!image->is_fork && !books->ledger->pause.began_late)
		process_add_gap(books->processes, image->process, OBSTACLE_UNBALANCED);
}

static struct image_timeline *timeline_of(struct image *image)
{
	if (!image->timeline) {
		image->timeline = g_new(struct image_timeline, 1);
		*image->timeline = (struct image_timeline){
			.spans = passages_new(),
			.fibers = g_hash_table_new(hash_id, NULL),
			.frames = g_hash_table_new(NULL, NULL),
			.tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
			.levels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		};
	}
	return image->timeline;
}

static void put(const struct event *event, enum item_kind kind, struct capture_item *item)
{
	item->kind = kind;
	if (!pause_since(&event->books->ledger->pause,
			 MIN(item->start_ns, item->end_ns - item->age_ns)))
		capture_add_item(event->books->ledger->writer, item);
}

/* No slice spans a marker, so that the heap's figures between two are exact. */
static void add_marker(struct timeline_books *books, struct capture_item *item, uint64_t ticks)
{
	item->kind = ITEM_MARKER;
	item->start_ns = item->end_ns = heap_cut(&books->ledger->heap, ticks, item->end_ns);
	capture_add_item(books->ledger->writer, item);
}

/* Past the limit, the text is cut between two characters. */
static void cut_text(GString *text)
{
	size_t length = WIRE_TEXT_MAX;

	if (text->len <= length)
		return;
	while (length > WIRE_TEXT_MAX - 3 && (text->str[length] & 0xc0) == 0x80)
		length--;
	g_string_append(g_string_truncate(text, length), WIRE_CUT_MARK);
}

void timeline_books_mark(struct timeline_books *books, const char *text, uint64_t ticks)
{
	g_autoptr(GString) copy = g_string_new(text);

	cut_text(copy);
	add_marker(books, &(struct capture_item){ .text = copy->str }, ticks);
}

static void put_level(const struct timeline_books *books, struct capture_item *item)
{
	item->start_ns = item->end_ns = MAX(item->end_ns, books->ledger->pause.latest.end_ns);
	capture_add_item(books->ledger->writer, item);
}

/* A counter holds its value, so one that a pause has changed must not go on with the old one. */
static void add_level(struct event *event)
{
	struct capture_item *item = &event->item;

	item->kind = ITEM_COUNTER;
	memcpy(&item->level, &event->wire->first, sizeof(item->level));
	if (!pause_is_on(&event->books->ledger->pause))
		return put_level(event->books, item);
	item->scope = 0;
	g_hash_table_insert(event->own->levels, GUINT_TO_POINTER(item->name),
			    g_memdup2(item, sizeof(*item)));
}

void timeline_books_resume(struct timeline_books *books, const struct image *image)
{
	GHashTableIter iterator;

	if (!image || !image->timeline)
		return;
	g_hash_table_iter_init(&iterator, image->timeline->levels);
	for (void *item; g_hash_table_iter_next(&iterator, NULL, &item);
	     g_hash_table_iter_remove(&iterator))
		put_level(books, item);
}

static void add_frame(struct event *event)
{
	void *name = GUINT_TO_POINTER(event->item.name), *previous;
	uint64_t now_ns = event->item.end_ns;

	if (g_hash_table_lookup_extended(event->own->frames, name, NULL, &previous)) {
		event->item.start_ns = MIN(GPOINTER_TO_SIZE(previous), now_ns);
		put(event, ITEM_FRAME, &event->item);
	}
	g_hash_table_insert(event->own->frames, name, GSIZE_TO_POINTER(now_ns));
}

static struct passage passage_of(const struct event *event)
{
	return (struct passage){ .id = event->wire->first,
				 .name = event->item.name,
				 .thread = event->item.thread,
				 .scope = event->item.scope,
				 .first_ns = event->item.end_ns,
				 .latest_ns = event->item.end_ns };
}

static void keep_passage(const struct event *event, GHashTable *table, guint limit,
			 const struct passage *passage)
{
	if (g_hash_table_size(table) < limit)
		g_hash_table_add(table, g_memdup2(passage, sizeof(*passage)));
	else
		timeline_books_lose(event->books, event->source->image);
}

static void add_flow_point(struct event *event)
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
	put(event, ITEM_FLOW, item);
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

static void add_span_point(struct event *event)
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

static void align_track(const struct event *event)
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

static void add_track_span(struct event *event)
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
	put(event, ITEM_TRACK, item);
}

/* For a thread or a fiber. */
static void part(struct thread *one)
{
	struct thread *fiber = one->fiber ?: one;

	if (fiber->carrier)
		fiber->carrier->fiber = NULL;
	fiber->carrier = NULL;
}

static void enter_fiber(const struct event *event)
{
	struct timeline_books *books = event->books;
	struct thread *thread = event->source->thread;
	struct image *image = event->source->image;
	void *id = GSIZE_TO_POINTER(event->wire->first);
	struct thread *fiber = g_hash_table_lookup(event->own->fibers, id);

	part(thread);
	if (!fiber && image->roster->fibers->len == FIBERS_MAX)
		return timeline_books_lose(books, image);
	if (!fiber) {
		fiber = roster_add_fiber(image->roster, books->ledger, thread, ++books->fiber_count,
					 *event->text ? event->text : "fiber", event->item.end_ns);
		g_hash_table_insert(event->own->fibers, id, fiber);
	}
	part(fiber);
	thread->fiber = fiber;
	fiber->carrier = thread;
}

static void end_fiber(const struct event *event)
{
	void *fiber;

	if (g_hash_table_steal_extended(event->own->fibers, GSIZE_TO_POINTER(event->wire->first),
					NULL, &fiber)) {
		part(fiber);
		zones_close(fiber, event->books->ledger, event->item.end_ns);
		((struct thread *)fiber)->end_ns = MAX(event->item.end_ns, 1);
	}
}

static bool apply_named(struct event *event)
{
	event->item.name = tags_find(&event->books->tags, event->text);
	if (event->wire->event == TIMELINE_TRACK)
		event->source->track = event->item.name;
	if (!event->item.name) {
		timeline_books_lose(event->books, event->source->image);
		return true;
	}
	switch (event->wire->event) {
	case TIMELINE_COUNTER:
		add_level(event);
		return true;
	case TIMELINE_FRAME:
		add_frame(event);
		return true;
	case TIMELINE_FLOW_BEGIN:
	case TIMELINE_FLOW_STEP:
	case TIMELINE_FLOW_END:
		add_flow_point(event);
		return true;
	case TIMELINE_SPAN_BEGIN:
	case TIMELINE_SPAN_END:
		add_span_point(event);
		return true;
	case TIMELINE_TRACK_ALIGN:
		align_track(event);
		return true;
	case TIMELINE_TRACK_SPAN:
		add_track_span(event);
		return true;
	default:
		return event->wire->event == TIMELINE_TRACK;
	}
}

static bool apply(struct event *event)
{
	struct source *source = event->source;
	bool is_stray = false;

	switch (event->wire->event) {
	case TIMELINE_ZONE_BEGIN:
		zones_begin(source, event->books->ledger, event->text, strlen(event->text),
			    event->item.end_ns);
		break;
	case TIMELINE_ZONE_TEXT:
		is_stray = !zones_set_text(source->thread, event->text);
		break;
	case TIMELINE_ZONE_VALUE:
		is_stray = !zones_set_value(source->thread, (int64_t)event->wire->first);
		break;
	case TIMELINE_MARK:
		if (pause_is_on(&event->books->ledger->pause))
			break;
		event->item.text = event->text;
		add_marker(event->books, &event->item, source->ticks);
		zones_time(source->thread, event->item.end_ns);
		break;
	case TIMELINE_FIBER_ENTER:
		enter_fiber(event);
		break;
	case TIMELINE_FIBER_LEAVE:
		part(source->thread);
		break;
	case TIMELINE_FIBER_END:
		end_fiber(event);
		break;
	default:
		return apply_named(event);
	}
	if (is_stray)
		timeline_books_note_stray(event->books, source->image);
	return true;
}

bool timeline_books_apply(struct timeline_books *books, struct source *source,
			  const struct wire_timeline *wire, const char *text)
{
	if (!source->thread || wire->text_offset > WIRE_TEXT_MAX)
		return false;
	if (wire->text_offset || wire->event == TIMELINE_PIECE) {
		source->text = source->text ?: g_string_new(NULL);
		g_string_append(g_string_truncate(source->text, wire->text_offset), text);
		if (wire->event == TIMELINE_PIECE)
			return true;
		cut_text(source->text);
		text = source->text->str;
	}

	const struct thread *actor = thread_actor(source->thread);
	uint64_t time_ns = clock_to_ns(&books->ledger->clock, source->ticks);

	thread_pass_time(source->thread, time_ns);
	time_ns = zones_time(source->thread, time_ns);
	return apply(&(struct event){ books, source, timeline_of(source->image), wire, text,
				      .item = { .thread = actor->heap.index,
						.scope = actor->scope,
						.start_ns = time_ns,
						.end_ns = time_ns } });
}

void timeline_books_end_image(struct timeline_books *books, struct image *image, uint64_t time_ns)
{
	g_autofree struct image_timeline *own = g_steal_pointer(&image->timeline);
	GHashTableIter iterator;

	for (guint i = 0; i < image->roster->threads->len; i++) {
		struct thread *thread = image->roster->threads->pdata[i];

		part(thread);
		zones_close(thread, books->ledger, thread->end_ns ?: time_ns);
	}
	if (!own)
		return;
	g_hash_table_iter_init(&iterator, own->fibers);
	for (void *fiber; g_hash_table_iter_next(&iterator, NULL, &fiber);)
		zones_close(fiber, books->ledger, time_ns);
	g_hash_table_iter_init(&iterator, own->spans);
	for (void *span; g_hash_table_iter_next(&iterator, &span, NULL);)
		put_span(books, span, 0, time_ns);
	g_hash_table_unref(own->spans);
	g_hash_table_unref(own->fibers);
	g_hash_table_unref(own->frames);
	g_hash_table_unref(own->tracks);
	g_hash_table_unref(own->levels);
}

static void note_needs_of(GHashTable *passages, struct needs *needs)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, passages);
	for (struct passage *passage; g_hash_table_iter_next(&iterator, (void **)&passage, NULL);)
		indexes_add(needs->threads, passage->thread);
}

void timeline_books_note_needs(const struct timeline_books *books, struct needs *needs)
{
	note_needs_of(books->flows, needs);
	for (const GList *link = books->processes->unsettled.head; link; link = link->next) {
		const struct image *image = ((const struct process *)link->data)->image;
		GHashTableIter iterator;

		if (!image || !image->timeline)
			continue;
		note_needs_of(image->timeline->spans, needs);
		g_hash_table_iter_init(&iterator, image->timeline->levels);
		for (struct capture_item *item;
		     g_hash_table_iter_next(&iterator, NULL, (void **)&item);)
			indexes_add(needs->threads, item->thread);
	}
}
