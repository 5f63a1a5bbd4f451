#include "agent/heap.h"

#include "agent/leaks.h"
#include "agent/resident.h"
#include "agent/stubs.h"
#include "agent/unwind.h"

size_t (*heap_block_size)(void *block);

static ALWAYS_INLINE bool send_word(struct writer *writer, uint64_t word, size_t weight)
{
	uint64_t *room = writer_reserve(writer, sizeof(word), weight);

	if (likely(room)) {
		*room = word;
		ring_commit(&writer->ring, room + 1);
	}
	return room != NULL;
}

/* Room for an allocation's record, or NULL. */
static ALWAYS_INLINE void *reserve_alloc(struct writer *writer, size_t record_size, size_t size)
{
	if (unlikely(!writer_is_current(writer)) ||
	    (unlikely(size >> 32) && !send_word(writer, WIRE_WORD(WIRE_SIZE_HIGH, size >> 32), 0)))
		return NULL;
	return writer_reserve(writer, record_size, size);
}

static ALWAYS_INLINE bool send_walk(struct writer *writer, uint64_t word, size_t size,
				    struct stack_walk walk)
{
	size_t record_size = unwind_record_size(walk);
	struct wire_alloc *record = reserve_alloc(writer, record_size, size);

	if (unlikely(!record))
		return false;
	record->word = word;
	record->size = (uint32_t)size;
	unwind_emit(&writer->stack, walk, record);
	ring_commit(&writer->ring, (char *)record + record_size);
	return true;
}

static bool send_walked(struct writer *writer, uint64_t word, size_t size, struct caller caller)
{
	/* First the walk: it may use frames that another thread has only just defined. */
	return send_walk(writer, word, size, unwind(writer, caller));
}

void heap_remember_stack(struct writer *writer, struct caller caller)
{
	uint32_t id = memo_learn(&writer->memo, &writer->stack, caller);

	if (!id)
		return;
	if (!send_word(writer, WIRE_WORD(WIRE_REMEMBER, id), 0))
		memo_reset(&writer->memo);
	else if (writer->ring.image == image.id)
		atomic_store_explicit(&writer->ring.control->scratch_size,
				      (uint32_t)memo_size(&writer->memo), memory_order_relaxed);
}

/*
 * These five put the writer back, and return `block`, so that each call to them can be a jump. Its
 * size waits in the writer, which leaves the usual path a register.
 */
static ALWAYS_INLINE void *finish(void *block, struct writer *writer)
{
	writer->last_block = (uintptr_t)block;
	writer_put(writer);
	return block;
}

/* There is room at the ring's cursor. */
static ALWAYS_INLINE void *send_known(void *block, struct writer *writer, uint32_t id)
{
	struct wire_known_alloc *record = (struct wire_known_alloc *)writer->ring.cursor;

	*record = (struct wire_known_alloc){ WIRE_WORD(WIRE_KNOWN_ALLOC, block),
					     (uint32_t)writer->last_size, id };
	ring_commit(&writer->ring, record + 1);
	return finish(block, writer);
}

static COLD void *send_unknown(void *block, struct writer *writer, struct caller caller)
{
	if (send_walked(writer, WIRE_WORD(WIRE_ALLOC, block), writer->last_size, caller))
		heap_remember_stack(writer, caller);
	resident_declare_own(writer);
	return finish(block, writer);
}

static COLD void *search_and_send(void *block, struct writer *writer, struct caller caller)
{
	uint32_t id = memo_search(&writer->memo, caller);

	return id ? send_known(block, writer, id) : send_unknown(block, writer, caller);
}

static COLD void *send_slowly(void *block, size_t size, struct caller caller, struct writer *writer)
{
	writer->last_size = size;
	if (tree_is_paused(agent.header)) {
		agent.heap_paused = true;
		return finish(block, writer);
	}

	uint32_t id = memo_find(&writer->memo, caller);

	if (!id)
		return send_unknown(block, writer, caller);
	return reserve_alloc(writer, sizeof(struct wire_known_alloc), size) ?
		       send_known(block, writer, id) :
		       finish(block, writer);
}

static COLD void *send_for_leaks(void *block, size_t size, struct caller caller)
{
	struct writer *writer = writer_take();

	if (writer)
		send_slowly(block, size, caller, writer);
	leaks_note_caller(block, caller);
	return block;
}

static COLD void *find_writer_and_send(void *block, size_t size, struct caller caller)
{
	struct writer *writer = block ? writer_take() : NULL;

	if (!writer)
		return block;
	if (!agent.heap_muted && !agent.heap_sampled && !agent.seeks_leaks)
		return send_slowly(block, size, caller, writer);
	/* Taking the writer has started the agent. */
	writer_put(writer);
	return heap_allocated(block, size, caller);
}

void *heap_note_unusually(void *block, size_t size, struct caller caller)
{
	if (likely(block && agent.heap_sampled))
		return sampled_heap_allocated(block, size, caller);
	if (!block || agent.heap_muted || tree_is_paused(agent.header))
		return block;
	if (agent.heap_paused)
		agent.heap_paused = false;
	if (agent.seeks_leaks)
		return arch_wipe_stack(send_for_leaks(block, size, caller));
	return find_writer_and_send(block, size, caller);
}

void *heap_note_usually(void *block, size_t size, struct caller caller)
{
	struct writer *writer = thread_writer;

	if (unlikely(!block || !writer_try_take_for_heap(writer)))
		return find_writer_and_send(block, size, caller);
	/* A stamp's fence would wait for the fingerprint, so the stamp comes first. */
	if (unlikely(!writer_try_reserve(writer, sizeof(struct wire_known_alloc), size)))
		return send_slowly(block, size, caller, writer);
	writer->last_size = size;
	/* Or the compiler would keep it in a register as well. */
	atomic_signal_fence(memory_order_seq_cst);

	uint32_t id = memo_expect(&writer->memo, caller);

	return likely(id) ? send_known(block, writer, id) : search_and_send(block, writer, caller);
}

bool heap_send_stack(struct writer *writer, struct caller caller)
{
	return send_walked(writer, WIRE_STACK, 0, caller);
}

bool heap_send_frames(struct writer *writer, uint32_t count)
{
	resident_declare_own(writer);
	return send_walk(writer, WIRE_STACK, 0, (struct stack_walk){ .count = count });
}

void heap_send_release(enum wire_kind kind, void *block, bool is_from_allocator)
{
	struct writer *writer;

	if (agent.heap_sampled && !agent.heap_muted && block)
		return sampled_heap_release(kind, block);
	if (unlikely(heap_may_unmap(block)) && is_from_allocator && heap_block_size &&
	    !agent.heap_muted)
		resident_before_release(heap_block_size(block));
	if (unlikely(!block || agent.heap_muted || !(writer = writer_take())))
		return;
	if (likely(!agent.heap_muted && writer_is_current(writer))) {
		size_t weight = 0;

		if (writer->weighs_frees)
			weight = is_from_allocator && heap_block_size ? heap_block_size(block) :
									UNKNOWN_WEIGHT;
		send_word(writer, WIRE_WORD(kind, block), weight);
	}
	writer_put(writer);
}
