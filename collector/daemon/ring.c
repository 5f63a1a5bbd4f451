#include "collector/daemon/ring.h"

#include "collector/daemon/memory/resident.h"

/* A writer that waits need not wait for the whole drain, but is woken only for this share. */
#define EARLY_ROOM_SHARE 4

struct ring *ring_new(struct ring_setting *setting, uint32_t index)
{
	return g_memdup2(&(struct ring){ setting, .index = index }, sizeof(struct ring));
}

void ring_free(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->mapped_size);
	source_deinit(&ring->source);
	g_free(ring);
}

static const char *at(const struct ring *ring, uint32_t position)
{
	return (const char *)ring->control + position;
}

static uint32_t position_of(const struct ring *ring)
{
	return (uint32_t)(ring->source.next - at(ring, 0));
}

/* More than one a nanosecond is no count: the host has written over it. That loses one at least. */
uint64_t ring_read_losses(const struct ring_setting *setting, _Atomic uint64_t *counter)
{
	uint64_t count = atomic_load(counter);

	return !count || count < clock_now_ns(&setting->ledger->clock) ? count : 1;
}

/* Makes the slot ready for another image. Its first pages stay, which spares that one their cost.
 */
static void release_slot(struct ring *ring)
{
	struct ring_setting *setting = ring->setting;

	if (ring->control) {
		uint32_t size = atomic_load(&ring->control->size);

		setting->lost_events += ring_read_losses(setting, &ring->control->lost_events);
		atomic_fetch_sub(&setting->shared->header->grown_bytes,
				 MAX(size, RING_FIRST_SIZE) - RING_FIRST_SIZE);
		if (ring->mapped_size > RING_FIRST_SIZE)
			madvise((char *)ring->control + RING_FIRST_SIZE,
				ring->mapped_size - RING_FIRST_SIZE, MADV_REMOVE);
		memset(ring->control, 0, sizeof(*ring->control));
	}
	source_deinit(&ring->source);
	*ring = (struct ring){ setting, ring->index, .control = ring->control,
			       .mapped_size = ring->mapped_size };
	atomic_store(&setting->shared->header->ring_owners[ring->index], 0);
}

static bool map(struct ring *ring, uint32_t size)
{
	const struct shared *shared = ring->setting->shared;

	size = CLAMP(size, RING_FIRST_SIZE, shared->layout.slot_size) & -RING_FIRST_SIZE;
	if (size <= ring->mapped_size)
		return true;

	void *start = ring->control ? sys_address(sys(mremap, ring->control, ring->mapped_size,
						      size, MREMAP_MAYMOVE)) :
				      shared_map_ring(shared, ring->index, size);

	if (start) {
		ring->control = start;
		ring->mapped_size = size;
	}
	return start != NULL;
}

static void mark_damaged(struct ring *ring)
{
	if (!ring->is_damaged && ring->source.image->process)
		process_add_gap(ring->setting->processes, ring->source.image->process,
				OBSTACLE_RING_DAMAGED);
	ring->setting->lost_events += !ring->is_damaged;
	ring->is_damaged = true;
	/* From here on the records are dropped, so that the writer never waits for good. */
	ring->source.next = ring->source.end = at(ring, ring->head);
}

static void note_touched(struct ring *ring, uint32_t position)
{
	uint32_t size = (position + MACHINE_PAGE_SIZE - 1) & -MACHINE_PAGE_SIZE;
	uint32_t scratch_size = atomic_load(&ring->control->scratch_size);

	ring->source.image->ring_bytes += MAX(size, ring->touched_size) - ring->touched_size;
	ring->source.image->scratch_bytes +=
		MAX(scratch_size, ring->scratch_size) - ring->scratch_size;
	ring->touched_size = MAX(ring->touched_size, size);
	ring->scratch_size = MAX(ring->scratch_size, scratch_size);
}

bool ring_load(struct ring *ring)
{
	const struct ring_setting *setting = ring->setting;
	struct source *source = &ring->source;

	ring->unread_size = 0;
	if (source->image && source->image->phase == IMAGE_OVER)
		release_slot(ring);
	if (!source->image) {
		uint32_t owner = atomic_load(&setting->shared->header->ring_owners[ring->index]);

		if (!owner)
			return true;
		if (!map(ring, 0))
			return false;
		source_init(source, processes_image(setting->processes, owner));
		ring->tail = RING_START;
	}
	/* Pairs with the release store in ring_commit(), which follows any store to the size. */
	ring->head = atomic_load_explicit(&ring->control->head, memory_order_acquire) ?: RING_START;

	uint32_t size = atomic_load(&ring->control->size);

	if (!map(ring, size))
		return false;

	uint32_t end = ring->head < ring->tail ? ring->mapped_size : ring->head;

	source->next = at(ring, ring->tail);
	source->end = at(ring, end);
	if (ring->is_damaged || ring->head < RING_START || ring->head > ring->mapped_size ||
	    ring->head % sizeof(uint64_t) || source->image->phase == IMAGE_OVER) {
		mark_damaged(ring);
		return true;
	}
	note_touched(ring, ring->head < ring->tail ? MIN(size, ring->mapped_size) : ring->head);
	if (source->image->process && source->image->process->image == source->image)
		resident_note_early(source->image->process,
				    atomic_load(&ring->control->early_peak_rss));
	ring->unread_size = end - ring->tail + (ring->head < ring->tail ? ring->head : 0);
	return true;
}

bool ring_apply(struct ring *ring, uint64_t limit_ticks)
{
	struct source *source = &ring->source;
	enum source_stop stop =
		source_apply(source, ring->setting->ledger, ring->setting->processes, limit_ticks);

	if (likely(stop == SOURCE_LATER)) {
		/* Just after a wrap the difference is huge, so that is told at once. */
		if (unlikely(position_of(ring) - ring->tail >=
			     ring->mapped_size / EARLY_ROOM_SHARE))
			ring_publish_tail(ring);
		return true;
	}

	bool expects_wrap = source->end != at(ring, ring->head);

	if (stop == SOURCE_WRAPS && expects_wrap) {
		source->next = at(ring, RING_START);
		source->end = at(ring, ring->head);
		return true;
	}
	if (stop != SOURCE_EMPTY || expects_wrap)
		mark_damaged(ring);
	return false;
}

void ring_publish_tail(struct ring *ring)
{
	if (!ring->source.image || position_of(ring) == ring->tail)
		return;
	ring->tail = position_of(ring);
	/* Pairs with wait_for_reader()'s store to the flag and load of tail: one sees the other. */
	atomic_store(&ring->control->tail, ring->tail);
	if (atomic_load(&ring->control->writer_waits)) {
		atomic_store(&ring->control->writer_waits, 0);
		ring_wake_writer(ring, &ring->control->tail);
	}
}

/* No look finds a thread in such a wait, since the collector is busy for as long as it lasts. */
void ring_wake_writer(struct ring *ring, _Atomic uint32_t *word)
{
	uint64_t since = atomic_exchange(&ring->control->held_since, 0);
	uint64_t now = tree_ticks(&ring->setting->shared->layout);

	if (since && since < now && ring->source.thread)
		ring->source.thread->held_ns +=
			clock_to_ns(&ring->setting->ledger->clock, now - since);
	futex_wake(word);
}
