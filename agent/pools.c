#include "agent/pools.h"

#include <string.h>

#include "agent/heap.h"

/* Pools need no hook on malloc, so they work in a program that has its own. */
static bool records_pools(void)
{
	return wire_allows_pools(agent.obstacle) && !(agent.tree.flags & OPEN_HEAP_OFF) &&
	       !tree_never_ran(agent.header);
}

static struct writer *take_writer(void)
{
	struct writer *writer = writer_take();

	if (!writer || records_pools())
		return writer;
	writer_put(writer);
	return NULL;
}

static ALWAYS_INLINE bool send(struct writer *writer, enum wire_message_type type, const void *body,
			       size_t size, const char *name, size_t weight)
{
	static const char cut[3] = "...";
	size_t length = name ? strnlen(name, WIRE_POOL_NAME_MAX + 1) : 0;
	size_t kept = length > WIRE_POOL_NAME_MAX ? WIRE_POOL_NAME_MAX : length;
	char *room = message_begin_weighed(writer, size + kept, weight);

	if (!room)
		return false;
	__builtin_memcpy(room, body, size);
	if (kept)
		memcpy(room + size, name, kept);
	if (kept < length)
		memcpy(room + size + kept - sizeof(cut), cut, sizeof(cut));
	message_end(writer, type, size + kept);
	return true;
}

void pools_allocated(const char *name, const void *arena, const void *block, size_t size,
		     struct caller caller)
{
	struct writer *writer = block ? take_writer() : NULL;

	if (!writer)
		return;
	if (!tree_is_paused(agent.header)) {
		struct wire_pool_alloc wire = { (uintptr_t)arena, (uintptr_t)block, size,
						memo_find(&writer->memo, caller) };

		if ((wire.stack_id || heap_send_stack(writer, caller)) &&
		    send(writer, MESSAGE_POOL_ALLOC, &wire, sizeof(wire), name,
			 size < UNKNOWN_WEIGHT ? size : UNKNOWN_WEIGHT) &&
		    !wire.stack_id)
			heap_remember_stack(writer, caller);
	}
	writer_put(writer);
}

void pools_freeing(const char *name, const void *arena, const void *block)
{
	struct wire_pool_free wire = { (uintptr_t)arena, (uintptr_t)block };
	struct writer *writer = block ? take_writer() : NULL;

	if (writer) {
		send(writer, MESSAGE_POOL_FREE, &wire, sizeof(wire), name, UNKNOWN_WEIGHT);
		writer_put(writer);
	}
}

void pools_discarding(const char *name, const void *arena)
{
	struct wire_pool_discard wire = { (uintptr_t)arena };
	struct writer *writer = take_writer();

	if (writer) {
		send(writer, MESSAGE_POOL_DISCARD, &wire, sizeof(wire), name, UNKNOWN_WEIGHT);
		writer_put(writer);
	}
}
