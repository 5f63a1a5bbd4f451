#include "agent/heap.h"

#include "agent/unwind.h"

/* More than any budget that counts frees, so the time is noted. */
#define UNKNOWN_WEIGHT ((size_t)1 << 32)

size_t (*heap_block_size)(void *block);

static ALWAYS_INLINE bool send_word(struct writer *writer, uint64_t word, size_t weight)
{
	uint64_t *room = writer_reserve(writer, sizeof(word), weight);

	if (likely(room)) {
		*room = word;
		ring_commit(&writer->ring, sizeof(word));
	}
	return room != NULL;
}

static ALWAYS_INLINE bool send_stack(struct writer *writer, uint64_t word, size_t size,
				     struct caller caller)
{
	/* First the walk: it may use frames that another thread has only just defined. */
	struct stack_walk walk = unwind(writer, caller);
	size_t record_size = unwind_record_size(walk);
	struct wire_alloc *record;

	if (unlikely(!writer_is_current(writer)))
		return false;
	if (unlikely(size >> 32) && !send_word(writer, WIRE_WORD(WIRE_SIZE_HIGH, size >> 32), 0))
		return false;
	if (unlikely(!(record = writer_reserve(writer, record_size, size))))
		return false;
	record->word = word;
	record->size = (uint32_t)size;
	unwind_emit(&writer->stack, walk, record);
	oracle_check(writer, caller, record);
	ring_commit(&writer->ring, record_size);
	return true;
}

void *heap_allocated(void *block, size_t size, struct caller caller)
{
	struct writer *writer;

	if (unlikely(!block || agent.heap_muted || !(writer = writer_take())))
		return block;
	send_stack(writer, WIRE_WORD(WIRE_ALLOC, block), size, caller);
	writer->last_block = (uintptr_t)block;
	writer->last_size = size;
	writer_put(writer);
	return block;
}

bool heap_send_stack(struct writer *writer, struct caller caller)
{
	return send_stack(writer, WIRE_STACK, 0, caller);
}

static ALWAYS_INLINE void send_release(enum wire_kind kind, void *block, bool is_from_allocator)
{
	struct writer *writer;

	if (unlikely(!block || agent.heap_muted || !(writer = writer_take())))
		return;
	if (likely(writer_is_current(writer))) {
		size_t weight = 0;

		if (writer->weighs_frees)
			weight = is_from_allocator && heap_block_size ? heap_block_size(block) :
									UNKNOWN_WEIGHT;
		send_word(writer, WIRE_WORD(kind, block), weight);
	}
	writer_put(writer);
}

void heap_freeing(void *block)
{
	send_release(WIRE_FREE, block, true);
}

void heap_releasing(void *block, bool is_from_allocator)
{
	send_release(WIRE_RELEASE, block, is_from_allocator);
}

void heap_release_failed(void *block)
{
	send_release(WIRE_RELEASE_FAILED, block, false);
}
