#include "collector/daemon/timeline/timeline_books.h"

#include "collector/daemon/timeline/fibers.h"
#include "collector/daemon/timeline/passages.h"
#include "collector/daemon/timeline/tracks.h"
#include "collector/daemon/timeline/zones.h"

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
			.fibers = fibers_new(),
			.frames = g_hash_table_new(NULL, NULL),
			.tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
			.levels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		};
	}
	return image->timeline;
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
static void add_level(struct timeline_event *event)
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

static void add_frame(struct timeline_event *event)
{
	void *name = GUINT_TO_POINTER(event->item.name), *previous;
	uint64_t now_ns = event->item.end_ns;

	if (g_hash_table_lookup_extended(event->own->frames, name, NULL, &previous)) {
		event->item.start_ns = MIN(GPOINTER_TO_SIZE(previous), now_ns);
		timeline_event_put(event, ITEM_FRAME, &event->item);
	}
	g_hash_table_insert(event->own->frames, name, GSIZE_TO_POINTER(now_ns));
}

static bool apply_named(struct timeline_event *event)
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
		passages_add_flow_point(event);
		return true;
	case TIMELINE_SPAN_BEGIN:
	case TIMELINE_SPAN_END:
		passages_add_span_point(event);
		return true;
	case TIMELINE_TRACK_ALIGN:
		tracks_align(event);
		return true;
	case TIMELINE_TRACK_SPAN:
		tracks_add_span(event);
		return true;
	default:
		return event->wire->event == TIMELINE_TRACK;
	}
}

static bool apply(struct timeline_event *event)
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
		fibers_enter(event);
		break;
	case TIMELINE_FIBER_LEAVE:
		fibers_part(source->thread);
		break;
	case TIMELINE_FIBER_END:
		fibers_end(event);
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
	return apply(&(struct timeline_event){ books, source, timeline_of(source->image), wire,
					       text,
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

		fibers_part(thread);
		zones_close(thread, books->ledger, thread->end_ns ?: time_ns);
	}
	if (!own)
		return;
	g_hash_table_iter_init(&iterator, own->fibers);
	for (void *fiber; g_hash_table_iter_next(&iterator, NULL, &fiber);)
		zones_close(fiber, books->ledger, time_ns);
	passages_end_spans(books, own->spans, time_ns);
	g_hash_table_unref(own->spans);
	g_hash_table_unref(own->fibers);
	g_hash_table_unref(own->frames);
	g_hash_table_unref(own->tracks);
	g_hash_table_unref(own->levels);
}

void timeline_books_write_open(struct timeline_books *books, const struct image *image,
			       uint64_t time_ns, bool ends_period)
{
	const GPtrArray *lists[] = { image->roster->threads, image->roster->fibers };

	for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
		for (guint i = 0; i < lists[list]->len; i++)
			zones_write_open(lists[list]->pdata[i], books->ledger, time_ns,
					 ends_period);
	/* A span counts only in the period in which it ends. */
	if (image->timeline && !ends_period)
		passages_end_spans(books, image->timeline->spans, time_ns);
}

void timeline_books_note_needs(const struct timeline_books *books, struct needs *needs)
{
	passages_note_needs(books->flows, needs);
	for (const GList *link = books->processes->unsettled.head; link; link = link->next) {
		const struct image *image = ((const struct process *)link->data)->image;
		GHashTableIter iterator;

		if (!image || !image->timeline)
			continue;
		passages_note_needs(image->timeline->spans, needs);
		g_hash_table_iter_init(&iterator, image->timeline->levels);
		for (struct capture_item *item;
		     g_hash_table_iter_next(&iterator, NULL, (void **)&item);)
			indexes_add(needs->threads, item->thread);
	}
}
