#include "collector/daemon/timeline/fibers.h"

#include "collector/daemon/timeline/zones.h"

#define FIBERS_MAX (1u << 20)

static guint hash_id(const void *key)
{
	return (guint)stack_mix((uintptr_t)key);
}

GHashTable *fibers_new(void)
{
	return g_hash_table_new(hash_id, NULL);
}

void fibers_part(struct thread *one)
{
	struct thread *fiber = one->fiber ?: one;

	if (fiber->carrier)
		fiber->carrier->fiber = NULL;
	fiber->carrier = NULL;
}

void fibers_enter(const struct timeline_event *event)
{
	struct timeline_books *books = event->books;
	struct thread *thread = event->source->thread;
	struct image *image = event->source->image;
	void *id = GSIZE_TO_POINTER(event->wire->first);
	struct thread *fiber = g_hash_table_lookup(event->own->fibers, id);

	fibers_part(thread);
	if (!fiber && image->roster->fibers->len == FIBERS_MAX)
		return timeline_books_lose(books, image);
	if (!fiber) {
		fiber = roster_add_fiber(image->roster, books->ledger, thread, ++books->fiber_count,
					 *event->text ? event->text : "fiber", event->item.end_ns);
		g_hash_table_insert(event->own->fibers, id, fiber);
	}
	fibers_part(fiber);
	thread->fiber = fiber;
	fiber->carrier = thread;
}

void fibers_end(const struct timeline_event *event)
{
	void *fiber;

	if (g_hash_table_steal_extended(event->own->fibers, GSIZE_TO_POINTER(event->wire->first),
					NULL, &fiber)) {
		fibers_part(fiber);
		zones_close(fiber, event->books->ledger, event->item.end_ns);
		((struct thread *)fiber)->end_ns = MAX(event->item.end_ns, 1);
	}
}
