#include "collector/daemon/source.h"

#include "collector/daemon/heap/backlog.h"
#include "collector/daemon/messages.h"
#include "collector/daemon/timeline/zones.h"

#define WORD sizeof(uint64_t)

/* The writer's core has the records, and fetching them takes long. */
#define PREFETCH_DISTANCE 1024
/* After so many the caller can give their room back. */
#define RUN_BYTES_MAX (256 << 10)

void source_init(struct source *source, struct image *image)
{
	*source = (struct source){ .image = image,
				   .known_accounts = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
				   .unmapped =
					   g_array_new(FALSE, FALSE, sizeof(struct mapped_range)) };
	path_init(&source->path);
}

void source_deinit(struct source *source)
{
	g_clear_pointer(&source->known_accounts, g_array_unref);
	g_clear_pointer(&source->unmapped, g_array_unref);
	if (source->text)
		g_string_free(g_steal_pointer(&source->text), TRUE);
	path_deinit(&source->path);
}

/* Exactly one load, so that what was checked is what is used. */
static ALWAYS_INLINE uint64_t load(const char *word)
{
	return *(const volatile uint64_t *)word;
}

/* Returns the record's end, or NULL if it is damaged. `*size` is the block's. */
static ALWAYS_INLINE const char *read_stack(struct source *source, const char *record,
					    const char *end, uint64_t *size)
{
	if (unlikely(end - record < (ptrdiff_t)sizeof(struct wire_alloc)))
		return NULL;

	struct wire_alloc fixed;
	uint64_t second = load(record + WORD);

	memcpy((char *)&fixed + WORD, &second, WORD);

	const char *frames = record + sizeof(fixed);
	size_t frames_size = WIRE_PADDED(fixed.added * sizeof(uint32_t));

	*size = fixed.size;
	if (unlikely(
		    frames_size > (size_t)(end - frames) ||
		    !path_update(&source->path, fixed.kept, (const uint32_t *)frames, fixed.added)))
		return NULL;
	return frames + frames_size;
}

/* A writer that has forgotten its stacks starts again at 1. */
static bool remember(struct source *source, uint64_t id)
{
	if (id - 1 > source->known_accounts->len || !source->last_account)
		return false;
	g_array_set_size(source->known_accounts, (guint)id - 1);
	g_array_append_val(source->known_accounts, source->last_account);
	return true;
}

/* Returns the record's end, or NULL. `block` gets the low half of its size, and its account. */
static ALWAYS_INLINE const char *read_known(const struct source *source, const char *record,
					    const char *end, struct block *block)
{
	struct wire_known_alloc known;

	if (unlikely(end - record < (ptrdiff_t)sizeof(known)))
		return NULL;

	uint64_t second = load(record + WORD);

	memcpy((char *)&known + WORD, &second, WORD);
	if (unlikely(known.stack_id - 1 >= source->known_accounts->len))
		return NULL;
	*block = (struct block){ known.size, g_array_index(source->known_accounts, uint32_t,
							   known.stack_id - 1) };
	return record + sizeof(known);
}

uint32_t source_stack_account(struct source *source, struct ledger *ledger)
{
	return source->last_account =
		       path_account(&source->path, &ledger->call_tree, &source->image->stacks,
				    &ledger->heap, &source->thread->heap);
}

/* As read_known(), for a record that brings its stack. */
static __attribute__((noinline)) const char *
read_walked(struct source *source, struct ledger *ledger, const char *record, struct block *block)
{
	const char *next = read_stack(source, record, source->end, &block->size);

	if (!next)
		return NULL;
	block->account = source_stack_account(source, ledger);
	return next;
}

/* `block.account` is that of its stack in the thread itself. */
static ALWAYS_INLINE void allocate(struct source *source, struct ledger *ledger,
				   struct backlog *backlog, uint64_t address, struct block block)
{
	struct thread *thread = source->thread;

	if (unlikely(zones_concern(thread))) {
		block.account = zones_account(ledger, thread, block.account);
		thread = thread_actor(thread);
	}
	if (backlog)
		backlog_add(backlog, source, WIRE_ALLOC, address, block);
	else
		heap_allocate(&ledger->heap, &thread->heap, address, block);
}

static ALWAYS_INLINE void release(struct source *source, struct heap *heap, struct backlog *backlog,
				  enum wire_kind kind, uint64_t address)
{
	if (backlog)
		backlog_add(backlog, source, kind, address, (struct block){ 0 });
	else
		source_note_free(source, kind, address,
				 heap_free(heap, &source->image->heap, address));
}

static void take_back_release(struct source *source, struct heap *heap, uint64_t address)
{
	if (heap->backlog)
		backlog_settle(heap->backlog);
	if (address == source->released_address && source->released.block.account)
		heap_undo_free(heap, &source->image->heap, address, source->released);
	source->released.block.account = 0;
}

/* The records that are rare, or need no thread. Returns the end of this one, or NULL. */
static __attribute__((noinline)) const char *apply_other(struct source *source,
							 struct ledger *ledger,
							 struct processes *processes,
							 const char *record, uint64_t word)
{
	uint64_t unused;

	if (WIRE_KIND(word) == WIRE_MESSAGE) {
		struct wire_message message;
		const char *body = record + sizeof(message);

		memcpy(&message, &word, sizeof(message));
		if (WIRE_PADDED((size_t)message.size) > (size_t)(source->end - body) ||
		    !message_apply(source, ledger, processes, message, body))
			return NULL;
		return body + WIRE_PADDED((size_t)message.size);
	}
	if (!source->thread)
		return NULL;
	switch (WIRE_KIND(word)) {
	case WIRE_STACK:
		return read_stack(source, record, source->end, &unused);
	case WIRE_REMEMBER:
		return remember(source, WIRE_VALUE(word)) ? record + WORD : NULL;
	case WIRE_SIZE_HIGH:
		source->size_high = WIRE_VALUE(word) << 32;
		return record + WORD;
	case WIRE_RELEASE:
		release(source, &ledger->heap, ledger->heap.backlog, WIRE_RELEASE,
			WIRE_VALUE(word));
		return record + WORD;
	case WIRE_RELEASE_FAILED:
		take_back_release(source, &ledger->heap, WIRE_VALUE(word));
		return record + WORD;
	default:
		return NULL;
	}
}

static ALWAYS_INLINE enum source_stop apply_records(struct source *source, struct ledger *ledger,
						    struct processes *processes,
						    struct backlog *backlog, uint64_t limit_ticks)
{
	const char *next = source->next, *end = source->end;
	const char *stop_at = next + MIN(end - next, RUN_BYTES_MAX);
	struct thread *thread = source->thread;

	while (next < stop_at) {
		uint64_t word = load(next), value = WIRE_VALUE(word);

		__builtin_prefetch(next + PREFETCH_DISTANCE);
		if ((WIRE_KIND(word) == WIRE_KNOWN_ALLOC || WIRE_KIND(word) == WIRE_ALLOC) &&
		    likely(thread)) {
			struct block block, walked;

			if (likely(WIRE_KIND(word) == WIRE_KNOWN_ALLOC))
				next = read_known(source, next, end, &block);
			else if ((next = read_walked(source, ledger, next, &walked)))
				block = walked;
			if (unlikely(!next))
				return SOURCE_DAMAGED;
			block.size |= source->size_high;
			source->size_high = 0;
			allocate(source, ledger, backlog, value, block);
		} else if (WIRE_KIND(word) == WIRE_FREE && likely(thread)) {
			release(source, &ledger->heap, backlog, WIRE_FREE, value);
			next += WORD;
		} else if (WIRE_KIND(word) == WIRE_TIME) {
			next += WORD;
			source->ticks = value;
			if (value > limit_ticks) {
				source->next = next;
				return SOURCE_LATER;
			}
		} else if ((WIRE_KIND(word) == WIRE_ZONE_BEGIN ||
			    WIRE_KIND(word) == WIRE_ZONE_END) &&
			   likely(thread)) {
			source->next = next;

			enum source_stop stop = zones_apply(source, ledger);

			if (stop != SOURCE_EMPTY)
				return stop;
			next = source->next;
		} else if (WIRE_KIND(word) == WIRE_WRAP) {
			return SOURCE_WRAPS;
		} else {
			if (!(next = apply_other(source, ledger, processes, next, word)))
				return SOURCE_DAMAGED;
			thread = source->thread;
		}
	}
	source->next = next;
	return next < end ? SOURCE_LATER : SOURCE_EMPTY;
}

/* The loop is compiled once for each way. */
enum source_stop source_apply(struct source *source, struct ledger *ledger,
			      struct processes *processes, uint64_t limit_ticks)
{
	struct backlog *backlog = ledger->heap.backlog;

	if (!backlog)
		return apply_records(source, ledger, processes, NULL, limit_ticks);
	backlog_turn_to(backlog, &source->image->heap);
	return apply_records(source, ledger, processes, backlog, limit_ticks);
}
