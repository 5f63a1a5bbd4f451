#include "agent/mappings.h"

#include "agent/heap.h"
#include "agent/modules.h"
#include "agent/resident.h"

static bool is_called_by(struct caller caller, const struct link_map *map)
{
	struct module module;

	return map && module_find(caller_address(caller) - 1, &module) && module.map == map;
}

/* Where the heap is not followed, the allocator's mappings cannot be told from the program's. */
static struct writer *take_writer(void)
{
	struct writer *writer = agent.heap_muted || writer_is_borrowed() ? NULL : writer_take();

	/* Taking the writer may have started the agent, and muted it. */
	if (!writer || !agent.heap_muted)
		return writer;
	writer_put(writer);
	return NULL;
}

static uint64_t next_call(void)
{
	return atomic_fetch_add(&agent.last_map_call, 1) + 1;
}

void mappings_added(const void *start, size_t size, struct caller caller,
		    const struct link_map *allocator)
{
	struct writer *writer = size ? take_writer() : NULL;

	if (!writer)
		return;

	struct wire_map wire = { (uintptr_t)start, size, next_call(),
				 is_called_by(caller, allocator) || tree_is_paused(agent.header) };

	if (wire.is_allocators || heap_send_stack(writer, caller))
		message_send(writer, MESSAGE_MAP, &wire, sizeof(wire));
	writer_put(writer);
}

static void send_removal(struct wire_unmap wire)
{
	struct writer *writer = wire.size ? take_writer() : NULL;

	if (writer) {
		wire.call = next_call();
		message_send(writer, MESSAGE_UNMAP, &wire, sizeof(wire));
		writer_put(writer);
	}
}

void mappings_removing(const void *start, size_t size)
{
	resident_before_release(size);
	send_removal((struct wire_unmap){ (uintptr_t)start, size, .has_failed = false });
}

void mappings_removal_failed(const void *start, size_t size)
{
	send_removal((struct wire_unmap){ (uintptr_t)start, size, .has_failed = true });
}
